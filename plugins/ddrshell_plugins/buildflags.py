import re
from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Fields, Record, Service, Session, ShellError, note, row
from ddrshell.model.settings import Settings


class BuildFlagFields(Fields, kind="build_flag"):
    name: str
    enabled: bool
    value: int


def run(
    session: Session, pattern: Annotated[str | None, "a regular expression for part of a name, in any case"] = None
) -> Iterator[Record]:
    """Show the flags that the VM was built with.

    OpenJ9 records hundreds. HotSpot exports only a few, such as ASSERT for a debug build.

    Example:
        !buildflags
        !buildflags "jit|compiler"
    """
    try:
        search = re.compile(pattern or "", re.IGNORECASE).search
    except re.error as error:
        raise ShellError(f"'{pattern}' is not a regular expression: {error}") from error
    settings: Settings = session.require(Service.SETTINGS)
    flags = settings.build_flags()
    names = sorted(filter(search, flags))
    for name in names:
        value = flags[name]
        shown = {0: "false", 1: "true"}.get(value, str(value))
        yield row(BuildFlagFields(name=name, enabled=bool(value), value=value), {"value": shown, "flag": name})
    if not names:
        yield note(f"No build flag matches, of {len(flags):,}.")

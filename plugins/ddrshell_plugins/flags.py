from collections.abc import Iterator
from typing import Annotated, Any

from ddrshell.api import Fields, Record, Session, matcher, note, row
from ddrshell.internal import primitive


class FlagFields(Fields, kind="flag"):
    name: str
    value: Any
    origin: str


def run(
    session: Session,
    pattern: Annotated[str | None, "part of a name; * is a wildcard"] = None,
    *,
    all_: Annotated[bool, "also those left at their defaults; a pattern implies this"] = False,
) -> Iterator[Record]:
    """Show the VM's options, and where each came from.

    For HotSpot these are its -XX flags. For OpenJ9 they are the arguments that the VM was started with.

    Example:
        !flags
        !flags heap
    """
    matches = matcher(pattern)
    with_defaults = all_ or pattern
    flags = [flag for flag in session.vm.flags() if matches(flag.name) and (with_defaults or flag.origin != "default")]
    for name, value, origin in flags:
        text = "" if value is None else str(value)
        if isinstance(value, bool):
            text = text.lower()
        plain = primitive(value) if isinstance(value, float) else value
        yield row(FlagFields(name=name, value=plain, origin=origin), {"origin": origin, "flag": name, "value": text})
    if not flags:
        among = session.problems.among("flags")
        yield note(f"No flag matches '{pattern}'{among}." if pattern else f"No flag was changed{among}.")

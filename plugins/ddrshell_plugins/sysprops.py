from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Record, Session, note, record
from ddrshell.jvm.properties import system_properties
from ddrshell.text import matcher


def run(
    session: Session,
    pattern: Annotated[str | None, "part of a name; * is a wildcard"] = None,
    *,
    startup: Annotated[bool, "those that the VM was started with, before Java code changed any"] = False,
) -> Iterator[Record]:
    """Show the Java system properties.

    Example:
        !sysprops
        !sysprops java.vm
    """
    properties = None if startup else system_properties(session.vm)
    if properties is None:
        if not startup:
            yield note("java.lang.System has no readable properties; these are the ones that the VM was started with.")
        properties = session.vm.startup_properties()
    names = sorted(filter(matcher(pattern), properties))
    for name in names:
        yield record("property", f"{name} = {properties[name] or ''}", name=name, value=properties[name])
    if not names:
        yield note(f"No property matches '{pattern or '*'}'{session.problems.among('properties')}.")

from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Fields, Record, Session, matcher, note, record
from ddrshell.javalib.statics import system_properties


class PropertyFields(Fields, kind="property"):
    name: str
    value: str | None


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
        yield record(PropertyFields(name=name, value=properties[name]), f"{name} = {properties[name] or ''}")
    if not names:
        yield note(f"No property matches '{pattern or '*'}'{session.problems.among('properties')}.")

from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Fields, Record, Service, Session, caveat, matcher, note, record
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
    has_fields = session.has(Service.FIELDS)
    properties = system_properties(session.vm) if has_fields and not startup else None
    if properties is None:
        properties = session.vm.startup_properties()
        if not has_fields:
            yield caveat("These are only the -D options that the VM was started with.")
        elif not startup:
            yield note("java.lang.System has no readable properties; these are the ones that the VM was started with.")
    names = sorted(filter(matcher(pattern), properties))
    for name in names:
        yield record(PropertyFields(name=name, value=properties[name]), f"{name} = {properties[name] or ''}")
    if not names:
        yield note(f"No property matches '{pattern or '*'}'{session.problems.among('properties')}.")

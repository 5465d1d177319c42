from collections.abc import Iterator
from typing import Annotated, Literal

from ddrshell.api import Pointer, Record, Session, heading, labelled, note, object_link, record, row
from ddrshell.internal import loader_name
from ddrshell.model.java_modules import JavaModule

from ._java_modules import (
    audience,
    class_records,
    module_fields,
    module_rows,
    modules_named,
    modules_of,
    package_fields,
)

Part = Literal["requires", "exports", "packages", "classes"]


def run(
    session: Session,
    module: Annotated[str, "a name, or the address of a J9Module or of a Module object"],
    *,
    only: Annotated[
        Part | None, "PART", "only this part; all packages and the loaded classes come no other way"
    ] = None,
) -> Iterator[Record]:
    """Show what a Java module reads and exports.

    What the command line or the program added is included. A package that is open counts as exported.

    Example:
        !dumpmodule java.base
        !dumpmodule java.base --only classes
    """
    for each in modules_named(session, module):
        if only is None:
            yield _summary(session, each)
        for part in [only] if only else ("requires", "exports"):
            records = list(_part(session, each, part))
            if only is None:
                yield heading()
            what = {"requires": "reads no module", "exports": "exports no package"}.get(part, f"has no {part}")
            yield from records or [note(f"{each.name} {what}{session.problems.among('entries')}.")]


def _summary(session: Session, module: JavaModule) -> Record:
    structure = modules_of(session).module_type
    facts = [
        ("version", module.version),
        ("loader", loader_name(session.vm.objects.wrap(module.loader))),
        ("object", object_link(module.object) if module.object else None),
        ("structure", Pointer(module.address, f"!{structure.lower()}") if structure else None),
    ]
    title = f"{'open ' * module.is_open}module {module.name}"
    return record(module_fields(session, module), [title, *labelled(facts)])


def _part(session: Session, module: JavaModule, part: str) -> Iterator[Record]:
    modules = modules_of(session)
    if part == "requires":
        yield from module_rows(session, (read for reader, read in modules.reads() if reader == module), "read")
    elif part == "classes":
        yield from class_records(session, module, lambda _: True)
    else:
        for package in sorted(modules.packages(module), key=lambda package: package.name):
            if package.is_exported or part == "packages":
                fields = package_fields(package)
                yield row(fields, {"package": package.name, "exported to": audience(fields)})

from collections.abc import Iterator
from typing import Annotated, Literal

from ddrshell.api import Pointer, Record, Session, ShellError, heading, labelled, note, record
from ddrshell.model.java_modules import JavaPackage

from ._java_modules import audience, class_records, module_rows, modules_of, package_fields, packages_named


def run(
    session: Session,
    package: Annotated[str, "a name, or the address of a J9Package"],
    *,
    only: Annotated[Literal["exportsTo", "classes"] | None, "only the modules that it names, or its classes"] = None,
) -> Iterator[Record]:
    """Show a package's module, whom it is exported to, and its loaded classes.

    Example:
        !dumppackage jdk.internal.misc
    """
    packages = packages_named(session, package)
    if not packages:
        raise ShellError(f"no named module has a package '{package}'{session.problems.among('packages')}")
    for each in packages:
        if only is None:
            yield from (_summary(session, each), heading())
        if only == "exportsTo":
            yield from module_rows(session, each.targets, "exported to")
            if each.to_all or each.to_unnamed or not each.targets:
                yield note(f"{each.name} is exported to {audience(package_fields(each))}.")
        else:
            classes = list(class_records(session, each.module, each.name.__eq__))
            yield from classes or [note(f"{each.name} has no loaded class{session.problems.among('classes')}.")]


def _summary(session: Session, package: JavaPackage) -> Record:
    fields, structure = package_fields(package), modules_of(session).package_type
    facts = [
        ("module", f"{package.module.name}  {Pointer(package.module.address, '!dumpmodule')}"),
        ("exported to", audience(fields)),
        ("structure", Pointer(package.address, f"!{structure.lower()}") if structure and package.address else None),
    ]
    return record(fields, [f"package {package.name}", *labelled(facts)])

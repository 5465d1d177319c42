from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Record, Session, counted, matcher, note

from ._java_modules import NO_MODULES, module_rows, modules_named, modules_of, packages_named


def run(
    session: Session,
    pattern: Annotated[str | None, "a name, in which * is a wildcard"] = None,
    *,
    reading: Annotated[str | None, "MODULE", "only those that read this module"] = None,
    package: Annotated[str | None, "NAME", "only those that have this package"] = None,
) -> Iterator[Record]:
    """List Java's named modules; '!modules' has the native ones.

    Example:
        !findmodules
        !findmodules java.* --package java.util
    """
    modules = modules_of(session)
    if not modules.all() and not session.problems.partial:
        yield note(NO_MODULES)
        return
    is_wanted = matcher(pattern, whole=True)
    listed = [module for module in modules.all() if is_wanted(module.name)]
    if reading is not None:
        wanted = modules_named(session, reading)
        readers = {reader for reader, read in modules.reads() if read in wanted}
        listed = [module for module in listed if module in readers]
    if package is not None:
        owners = {each.module for each in packages_named(session, package)}
        listed = [module for module in listed if module in owners]
    yield from module_rows(session, listed)
    yield note(f"{'Partial total' if session.problems.partial else 'Total'}: {counted(len(listed), 'module')}.")

from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Fields, Pointer, Record, Service, Session, ShellError, heading, row

SHORT_ID = 12


class ModuleFields(Fields, kind="module"):
    address: Pointer | None
    end: Pointer | None
    name: str
    path: str
    build_id: str | None
    matches: bool
    reason: str | None
    symbols: str


def run(
    session: Session,
    name: Annotated[str | None, "only paths that contain this, with whole build ids and why a file is not used"] = None,
) -> Iterator[Record]:
    """List the files that the process had mapped.

    FILE HERE says whether this machine has the very file that the process had. Only then is it used, for the code
    that the core left out and for local symbols. SYMBOLS is "all", "exported" for a stripped file or for what the core
    itself holds, or "none". A dump that is text gives only the paths and addresses of libraries.

    Example:
        !modules
        !modules libjvm
    """
    if not session.has(Service.PROCESS):
        yield from _listed(session, name or "")
        return
    modules = [module for module in session.target.modules if (name or "") in module.path]
    if name and not modules:
        raise ShellError(f"no mapped file has '{name}' in its path")
    for module in modules:
        refusal = module.file if isinstance(module.file, str) else None
        identity, symbols = module.build_id, session.target.symbols.of(module).scope
        start, end = Pointer(module.start), Pointer(module.end)
        cells = {"start": start, "end": end, "build id": identity and identity[: None if name else SHORT_ID]}
        yield row(
            ModuleFields(
                address=start,
                end=end,
                name=module.name,
                path=module.path,
                build_id=identity,
                matches=refusal is None,
                reason=refusal,
                symbols=symbols,
            ),
            {**cells, "file here": refusal is None, "symbols": symbols, "path": module.path},
        )
    if name:
        yield from (heading(module.file) for module in modules if isinstance(module.file, str))


def _listed(session: Session, name: str) -> Iterator[Record]:
    libraries = [library for library in session.require(Service.LIBRARIES)() if name in library.path]
    if name and not libraries:
        raise ShellError(f"no library has '{name}' in its path")
    for library in libraries:
        start, end = (None if address is None else Pointer(address) for address in (library.start, library.end))
        fields = ModuleFields(
            address=start,
            end=end,
            name=library.name,
            path=library.path,
            build_id=None,
            matches=False,
            reason="a text has nothing by which to match a file",
            symbols="none",
        )
        yield row(fields, {"start": start, "end": end, "path": library.path})

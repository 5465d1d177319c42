from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Pointer, Record, Session, ShellError, row
from ddrshell.native.libraries import build_id, symbol_source

SHORT_ID = 12


def run(
    session: Session,
    name: Annotated[str | None, "only paths that contain this; their whole build ids are shown"] = None,
) -> Iterator[Record]:
    """List the files that the process had mapped.

    FILE says whether this machine has the very file that the process had. Only then is it used, for the code that the
    core left out and for local symbols. SYMBOLS is "all", "exported" for a stripped file or for what the core itself
    holds, or "none".

    Example:
        !modules
        !modules libjvm
    """
    modules = [module for module in session.core.modules if (name or "") in module.path]
    if name and not modules:
        raise ShellError(f"no mapped file has '{name}' in its path")
    for module in modules:
        refusal = module.file if isinstance(module.file, str) else None
        identity, symbols = build_id(module), symbol_source(session.core, module)
        state = "matches" if not refusal else "missing" if not module.local_path.exists() else "differs"
        start, end = Pointer(module.start), Pointer(module.end)
        cells = {"start": start, "end": end, "build id": identity and identity[: None if name else SHORT_ID]}
        yield row(
            "module",
            {
                **cells,
                "file": state if module.headers or state != "differs" else "unproven",
                "symbols": symbols,
                "path": module.path,
            },
            address=start,
            end=end,
            name=module.name,
            path=module.path,
            build_id=identity,
            matches=refusal is None,
            reason=refusal,
            symbols=symbols,
        )

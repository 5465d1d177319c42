"""Opens dumps and runs commands from Python."""

import io
import json
import os
import warnings
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ddrshell.api.session import Session
from ddrshell.plumbing.errors import PartialAnswer, ShellError
from ddrshell.shell.dispatcher import Dispatcher
from ddrshell.shell.registry import Registry
from ddrshell.shell.render.renderers import JsonRenderer
from ddrshell.target.cache.cleaning import sweep
from ddrshell.target.sources import Sources

PathName = str | os.PathLike[str]
_registry = cache(Registry)


def open(
    path: PathName,
    *,
    java_home: PathName | None = None,
    sysroot: PathName | None = None,
    ddr_blob: PathName | None = None,
    object_layout: str | None = None,
    snapshot: int | None = None,
    earlier: Sequence[PathName] = (),
) -> Session:
    """Open a dump, with the command line's options. Raise ShellError if it cannot be opened."""
    sweep()
    root, home, blob = (Path(given) if given else None for given in (sysroot, java_home, ddr_blob))
    session = Session(Path(path), Sources(root, home, blob, object_layout).checked(), snapshot=snapshot)
    session.warns, session.extensions = True, _registry().extensions
    if earlier:
        session.follow(list(map(Path, earlier)))
    for problem in session.problems.drain():
        warnings.warn(problem.message, PartialAnswer, stacklevel=2)
    return session


def run(session: Session, line: str) -> list[dict[str, Any]]:
    """Return a command's records as --json gives them, problems included. Raise ShellError if the command fails."""
    output = io.StringIO()
    dispatcher = Dispatcher(_registry(), JsonRenderer(output, keep_surrogates=True))
    dispatcher.session, warned, session.warns = session, session.warns, False
    try:
        dispatcher.run(line)
    finally:
        session.warns = warned
    records = [json.loads(text) for text in output.getvalue().splitlines()]
    for record in records:
        if record["kind"] == "error":
            raise ShellError(record["message"])
    return records

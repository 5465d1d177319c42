"""Indexes a core that was never opened in a child process, while this one imports what its commands will need.

Importing LIEF takes longer than all the rest, and holds the GIL. The child only fills the cache: if it fails, the core
is indexed again when it is opened, and that reports why.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from ddrshell.target.cache import facts_file, file_identity
from ddrshell.target.elf_format import MAGIC


def index_while_importing(dump: Path, modules: Iterable[str]) -> None:
    """Call it before any thread is started. Modules whose turn comes after the child's end are left out."""
    try:
        if not hasattr(os, "fork") or not _is_new_core(dump):
            return
        child = os.fork()
    except OSError:
        return
    if not child:
        _index_and_exit(dump)
    # If our parent made us ignore SIGCHLD, the system reaps the child itself.
    with suppress(ChildProcessError):
        for module in modules:
            if os.waitpid(child, os.WNOHANG)[0]:
                return
            import_module(module)
        os.waitpid(child, 0)


def _is_new_core(dump: Path) -> bool:
    facts = facts_file(file_identity(dump))
    if facts is None or facts.exists() or not dump.is_file():
        return False
    with dump.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def _index_and_exit(dump: Path) -> NoReturn:
    try:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Its own core could replace the one that it reads.
        from ddrshell.target.elf_core.core import Core

        Core(dump)
    finally:
        os._exit(0)

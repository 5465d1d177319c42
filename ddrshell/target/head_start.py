"""Indexes a core that was never opened in a child process, while this one imports what its commands will need.

Importing LIEF takes longer than all the rest, and holds the GIL. The child only fills the cache: if it fails, the core
is indexed again when it is opened, and that reports why.
"""

import enum
import os
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from ddrshell.target.cache import Facts, facts_file, file_identity
from ddrshell.target.elf_format import MAGIC


def index_while_importing(dump: Path, modules: Iterable[str]) -> None:
    """Call it before any thread is started. Modules whose turn comes after the child's end are left out."""
    try:
        identity = file_identity(dump)
        if not hasattr(os, "fork") or not _is_new_core(dump, identity):
            return
        child = os.fork()
    except OSError:
        return
    if not child:
        _index_and_exit(dump, identity)
    # If our parent made us ignore SIGCHLD, the system reaps the child itself.
    with suppress(ChildProcessError):
        for module in modules:
            if os.waitpid(child, os.WNOHANG)[0]:
                return
            with suppress(Exception):  # It matters only to a command that needs the module.
                import_module(module)
        os.waitpid(child, 0)


def _is_new_core(dump: Path, identity: str) -> bool:
    facts = facts_file(identity)
    if facts is None or facts.exists() or not dump.is_file():
        return False
    with dump.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def _index_and_exit(dump: Path, identity: str) -> NoReturn:
    try:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Its own core could replace the one that it reads.
        from ddrshell.target.elf_core.index import INDEX_FACT, index_core
        from ddrshell.target.modules import map_file

        # This check costs a tenth of LIEF's import, which makes 70,000 enum members. The child has no use for it.
        del enum.EnumType.__setattr__
        Facts(identity).get(INDEX_FACT, lambda: index_core(map_file(dump)))
    finally:
        os._exit(0)

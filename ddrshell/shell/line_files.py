"""The files that a command line reads and writes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ddrshell.outputs import CannotWrite, protected
from ddrshell.shell.parse.arguments import Arguments
from ddrshell.target.cache.keys import file_identity

# They change what later commands see, or the user's notes.
CHANGING_COMMANDS = (
    "!case",
    "!set",
    "!undo",
    "!snapshot",
    "!restore",
    "!note",
    "!python",
    "foreach",
    "do",
    "quit",
    "exit",
)


def must_finish(stage: Arguments) -> bool:
    """Return whether a command does more than show an answer, so that it has to run even if nobody reads on."""
    return bool(stage.paths) or stage.command.name in CHANGING_COMMANDS


def outputs_of(stage: Arguments) -> list[Path]:
    """Return the files that a command is asked to write. A command that has no --overwrite only reads its files."""
    return stage.paths if stage.command.option("--overwrite") else []


@contextmanager
def inputs_protected(stages: Sequence[Arguments]) -> Iterator[None]:
    with ExitStack() as stack:
        for stage in stages:
            if not outputs_of(stage):
                for path in stage.paths:
                    stack.enter_context(protected(path, f"being read by {stage.command.name}"))
        yield


@contextmanager
def outputs_watched(paths: Sequence[Path], appended: bool = False) -> Iterator[None]:
    """Add a note to any failure or interruption of the block, for each of these files that was not written."""
    before = [_identities(path) for path in paths]
    try:
        yield
    except BaseException as error:
        for path, old in zip(paths, before, strict=True):
            if isinstance(error, CannotWrite) and error.path == path:
                continue
            if _identities(path) == old:
                error.add_note(f"{path} was not written" + (", and is as it was" if old else ""))
            elif appended:
                error.add_note(f"{path} may have only a part of the output")
        raise


def _identities(path: Path) -> list[str]:
    """Return the identity of a file, or those of the files in a folder."""
    with suppress(OSError, ValueError):
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        return [file_identity(file) for file in files if os.path.isfile(file)]
    return []

"""Files that commands write: whole or not at all, and never over the dump."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ddrshell.errors import ShellError
from ddrshell.leftovers import temporary


def _prepare(path: Path, keep: Iterable[Path]) -> None:
    if path.is_dir():
        raise ShellError(f"cannot write to {path}: it is a folder")
    if path.exists() and any(kept.exists() and path.samefile(kept) for kept in keep):
        raise ShellError(f"cannot write to {path}: it is the open dump")
    path.parent.mkdir(parents=True, exist_ok=True)


@contextmanager
def appended_file(path: Path, keep: Iterable[Path]) -> Iterator[BinaryIO]:
    _prepare(path, keep)
    with open(path, "ab", opener=_private) as file:
        yield file


@contextmanager
def new_file(path: Path, keep: Iterable[Path], overwrite: bool = False) -> Iterator[BinaryIO]:
    """Writes under a temporary name, and renames if the block ends well. `keep` are files never to write to."""
    _prepare(path, keep)
    if path.exists() and not path.is_file():  # such as /dev/null, which a rename would replace
        with path.open("wb") as device:
            yield device
        return
    if path.exists() and not overwrite:
        raise ShellError(f"{path} exists; add --overwrite to replace it")
    target = path.resolve()
    partial = target.with_name(f".ddrshell-{os.urandom(8).hex()}.partial")
    with temporary(partial):
        try:
            file = open(partial, "x+b", opener=_private)  # noqa: SIM115
        except OSError as error:
            raise ShellError(f"cannot write to {path}: {error.strerror}") from error
        with file:
            yield file
        os.replace(partial, target)


def _private(path: str, flags: int) -> int:
    """What comes out of a dump is as secret as the dump."""
    return os.open(path, flags, 0o600)

"""Files that commands write: whole or not at all, and never over a file that is being read."""

import gc
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.leftovers import temporary
from ddrshell.target.dump_file import looks_like_a_dump, open_dumps
from ddrshell.target.process import Target

_protected: list[tuple[Path, str]] = []


class CannotWrite(ShellError):
    """An output was refused before anything was written."""

    def __init__(self, path: Path, message: str) -> None:
        super().__init__(message)
        self.path = path


@contextmanager
def protected(path: Path, role: str) -> Iterator[None]:
    """Refuse any output to a file while the block runs. `role` tells the user what the file is."""
    entry = (path.absolute(), role)
    _protected.append(entry)
    try:
        yield
    finally:
        _protected.remove(entry)


@contextmanager
def new_file(path: Path, overwrite: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that is written under a temporary name, and renamed if the block ends without an error."""
    from ddrshell.target.cache.entries import noted_as_partial

    _prepare(path)
    if path.exists() and not path.is_file():  # such as /dev/null, which a rename would replace
        with _opened(path, path, "wb") as device:
            yield device
        return
    if path.exists() and not overwrite:
        raise CannotWrite(path, f"{path} exists; add --overwrite to replace it")
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".ddrshell-{os.urandom(8).hex()}.partial")
    with noted_as_partial(partial), temporary(partial), protected(target, "already being written"):
        with _opened(path, partial, "x+b") as file:
            yield file
        os.replace(partial, target)


def text_file(path: Path, append: bool) -> AbstractContextManager[BinaryIO]:
    """Return a file for the shell's text or JSON. That never goes over a dump, as the next command may open it."""
    _prepare(path)
    if looks_like_a_dump(path):
        raise _refusal(path, "it is a dump, a library or an archive; to replace it with text, delete it first")
    for descriptor in (1, 2):  # To replace the file behind /dev/stdout would lose all the other output.
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return open(os.dup(descriptor), "wb")
    return _opened(path, path, "ab") if append else new_file(path, overwrite=True)


def role_of(path: Path) -> str | None:
    """Return what a file is to this process, if no output may go to it."""
    for other, role in _protected:
        if _is_same(path, other):
            return role
    if path.is_file() and _role_in_dump(path):
        gc.collect()  # A dump that was closed lingers until then.
        return _role_in_dump(path)
    return None


def _role_in_dump(path: Path) -> str | None:
    name, status = os.path.basename(os.path.realpath(path)), path.stat()
    for dump in list(open_dumps):
        if any(_is_same(path, file) for file in dump.own_files()):
            return f"the open dump {dump.path}" if _is_same(path, dump.path) else f"a part of the open dump {dump.path}"
        if (status.st_dev, status.st_ino) in dump.case_files:
            return "a file of the open case"
        if not isinstance(dump, Target):
            continue
        for module in dump.modules:
            # To look for the copy of every mapped file would take long.
            is_likely = module.identity is not None or module.name == name
            if is_likely and _is_same(path, module.local_path):
                return f"a file that the open dump {dump.path} has mapped"
    return None


def _is_same(path: Path, other: Path) -> bool:
    try:
        return path.is_file() and path.samefile(other) if path.exists() else path.resolve() == other.resolve()
    except (OSError, ValueError, RuntimeError):
        return False


def _prepare(path: Path) -> None:
    """Refuse a path that must not be written, and otherwise make its folder."""
    if path.is_dir():
        raise _refusal(path, "it is a folder")
    if role := role_of(path):
        raise _refusal(path, f"it is {role}")
    if path.exists() and not os.access(path, os.W_OK):  # A rename would not ask.
        raise _refusal(path, "it is read-only")
    path.parent.mkdir(parents=True, exist_ok=True)


def _opened(output: Path, file: Path, mode: str) -> BinaryIO:
    """Open a file that only its owner can read: what comes out of a dump is as secret as the dump."""
    try:
        return open(file, mode, opener=lambda name, flags: os.open(name, flags, 0o600))  # type: ignore[return-value]
    except OSError as error:
        raise _refusal(output, str(error.strerror)) from error


def _refusal(path: Path, reason: str) -> CannotWrite:
    return CannotWrite(path, f"cannot write to {path}: {reason}")

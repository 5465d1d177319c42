"""Unpacked dumps in the private cache: each made once, whole or not at all, and dropped when long unused."""

import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ddrshell.leftovers import temporary
from ddrshell.progress import notice
from ddrshell.target.cache import cache_folder, disk_use, file_identity, size_setting
from ddrshell.target.containers.contents import CORE, Contents

FORMAT = 1
LISTING, PARTIAL = "listing.json", ".partial"
DEFAULT_LIMIT_MB = 32 << 10


def unpacked(path: Path) -> tuple[Contents, IO[bytes]]:
    """The contents, and a lock that keeps them from being dropped for as long as it is open."""
    entry = cache_folder("unpacked") / f"{FORMAT}-{file_identity(path)}"
    if found := _open(entry):
        return found
    # One lock for all, which also makes it safe to clear away what a killed process left.
    with _locked(entry.parent):
        if found := _open(entry):
            return found
        from ddrshell.target.containers.extraction import extract

        _drop_unused(entry.parent, size_setting("DDRSHELL_CACHE_MB", DEFAULT_LIMIT_MB << 20))
        partial = entry.with_suffix(PARTIAL)
        shutil.rmtree(entry, ignore_errors=True)
        with temporary(partial):
            partial.mkdir(mode=0o700)
            listing = extract(path, partial)
            sizes = {file.name: file.stat().st_size for file in partial.iterdir()}
            (partial / LISTING).touch(0o600)
            (partial / LISTING).write_text(json.dumps({**listing, "sizes": sizes}))
            partial.rename(entry)
        if found := _open(entry):
            return found
    raise OSError(0, f"{entry} changed as it was written")


def clear() -> None:
    """Leaves the dumps that are open."""
    with _locked(cache_folder("unpacked")):
        _drop_unused(cache_folder("unpacked"), -1)


def _open(entry: Path) -> tuple[Contents, IO[bytes]] | None:
    """None also if something else, such as a cleaner of old files, has harmed it."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        listing = json.loads((entry / LISTING).read_bytes())
        lock = (entry / LISTING).open("rb")
        fcntl.flock(lock, fcntl.LOCK_SH)
        if all((entry / name).stat().st_size == size for name, size in listing["sizes"].items()):
            with suppress(OSError):
                os.utime(entry)
            members = {name: entry / ours for name, ours in listing["members"].items()}
            return Contents(entry / CORE, members, listing["remarks"]), lock
    return None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            notice("waiting for another ddrshell to finish unpacking", only_on_terminal=True)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _drop_unused(folder: Path, limit: int) -> None:
    kept = 0
    for entry in sorted(folder.iterdir(), key=os.path.getmtime, reverse=True):
        kept += 0 if entry.suffix == PARTIAL else disk_use(entry)
        if kept > limit or entry.suffix == PARTIAL:
            with suppress(BlockingIOError, NotADirectoryError), (entry / LISTING).open("ab") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(entry, ignore_errors=True)

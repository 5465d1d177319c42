"""Everything that removes files from the cache. It leaves what another shell is using, and what it did not make."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from ddrshell.plumbing.leftovers import remove
from ddrshell.target.cache import folders
from ddrshell.target.cache.folders import FACTS, KERNELS, SCRATCH, TEMPORARY, UNPACKED
from ddrshell.target.cache.values import read_value, stored_key

RECORD = "record"  # in an entry: its key, and its files
PARTIAL_OUTPUT = "partial-output"  # in a scratch folder: the path of a file that is being written outside the cache
PARTIAL_NAME = re.compile(r"\.ddrshell-[0-9a-f]{16}\.partial")


def sweep() -> None:
    """Remove what was made from a file that is now gone or changed, and what a killed process left.

    Each start calls it, so it reads only one line for each result.
    """
    # An HPROF file's index may have been made from an unpacked copy, which has just gone.
    while _sweep_folder(UNPACKED):
        pass
    _sweep_folder(SCRATCH)
    _sweep_folder(FACTS)


def clear() -> None:
    sweep()
    for name in (UNPACKED, FACTS, KERNELS):
        _sweep_folder(name, everything=True)


def evict(limit: int) -> None:
    """Remove the least recently used entries, until the others take no more than `limit` bytes."""
    size = 0
    for folder in folders.own_items(UNPACKED):
        size += folders.disk_use(folder)
        if size > limit:
            remove_folder(folder)


def remove_folder(folder: Path) -> bool:
    """Remove an entry or a scratch folder, unless it is in use. Return whether it is gone."""
    from ddrshell.target.cache.locks import IN_USE, folders_locked, is_held

    with suppress(OSError), folders_locked():
        if folder.is_symlink() or not folder.is_dir() or is_held(folder):
            return False
        files = _recorded_files(folder)
        if files is None:
            _remove_partial_output(folder / PARTIAL_OUTPUT)
            remove(folder)
            return not folder.exists()
        for file in folder.iterdir():
            if file.name in files or file.suffix == IN_USE:
                file.unlink()
        if os.listdir(folder) == [RECORD]:  # The record stays beside a file of the user's, to tell that from ours.
            remove(folder)
            return not folder.exists()
    return False


def _sweep_folder(name: str, everything: bool = False) -> bool:
    """Return whether an entry was removed."""
    removed = False
    for item in folders.listed(name):
        with suppress(OSError):
            if not folders.is_own(item.name):
                from ddrshell.target.cache.earlier_releases import remove_if_ours

                remove_if_ours(name, Path(item))
            elif item.is_dir():
                if everything or _is_stale(item.name, os.path.join(item, RECORD)):
                    removed |= remove_folder(Path(item))
            elif everything or _is_stale(item.name, item.path):
                os.unlink(item)
    return removed


def _is_stale(name: str, file: str) -> bool:
    key = None if name.startswith(TEMPORARY) else stored_key(file)
    return key is None or not all(source.is_unchanged() for source in key.sources)


def _recorded_files(folder: Path) -> list[str] | None:
    """Return the names of an entry's files, or None for a folder that was never finished or is damaged."""
    key = stored_key(folder / RECORD)
    content = read_value(folder / RECORD, key) if key else None
    return list(json.loads(content)["files"]) if content else None


def _remove_partial_output(note: Path) -> None:
    with suppress(OSError, ValueError):
        partial = Path(os.fsdecode(note.read_bytes()))
        if PARTIAL_NAME.fullmatch(partial.name):
            partial.unlink()

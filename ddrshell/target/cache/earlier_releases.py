"""Removes what release 0.1.0 left in the cache, which may hold a dump's secrets. Name and content must both match."""

import json
import re
import zlib
from contextlib import suppress
from pathlib import Path

from ddrshell.target.cache.folders import FACTS, KERNELS, SCRATCH, UNPACKED

PARTIAL_FILE = r"\.ddrshell-[0-9a-f]{16}\.partial"
NAMES = {
    UNPACKED: r"(1|hprof\d+-0_1_0|graph\d|tree\d)-[0-9a-f]{32}(-\d+)?(\.partial)?",
    FACTS: rf"(symbols-)?[0-9a-f]{{32}}(-?[0-9a-f]{{32}})?\.json\.z|{PARTIAL_FILE}",
    KERNELS: r"[0-9a-f]{16}",
    SCRATCH: r"sql-[0-9a-f]{16}",
}
KERNEL_FILE = rf"\w+-[0-9a-f]{{16}}-[0-9a-f]{{8}}|{PARTIAL_FILE}"
SPILL_FILE = r"duckdb_temp_.*"
LISTING = "listing.json"


def remove_if_ours(folder_name: str, item: Path) -> None:
    if not re.fullmatch(NAMES[folder_name], item.name):
        return
    with suppress(ValueError, LookupError, TypeError, zlib.error):
        if folder_name == UNPACKED:
            _remove_entry(item)
        elif folder_name == KERNELS:
            _remove_files(item, KERNEL_FILE)
        elif folder_name == SCRATCH:
            if not _has_open_file(item):
                _remove_files(item, SPILL_FILE)
        elif item.suffix == ".partial" or zlib.decompressobj().decompress(item.read_bytes(), 11) == b'{"version":':
            item.unlink()


def _remove_entry(entry: Path) -> None:
    from ddrshell.target.cache.locks import is_held, is_locked

    if entry.suffix == ".partial":
        lock = entry.parents[1] / "unpacking.lock"
        if not (lock.exists() and is_locked(lock)):
            _remove_files(entry, ".*")
    else:
        names = [*json.loads((entry / LISTING).read_bytes())["sizes"], LISTING]
        if not is_held(entry):
            _remove_files(entry, "|".join([*map(re.escape, names), r"[0-9a-f]{16}\.in-use"]))


def _remove_files(folder: Path, pattern: str) -> None:
    """Remove the files whose names match, and then the folder if it had such files and has no others."""
    files = [file for file in folder.iterdir() if re.fullmatch(pattern, file.name)]
    for file in files:
        file.unlink()
    if files:
        folder.rmdir()


def _has_open_file(folder: Path) -> bool:
    """Return whether a process has a file open in the folder. Those releases did not lock what a query spills."""
    import psutil

    if not any(folder.iterdir()):
        return False
    files = (file for process in psutil.process_iter(["open_files"]) for file in process.info["open_files"] or ())
    return any(Path(file.path).parent.name == folder.name for file in files)

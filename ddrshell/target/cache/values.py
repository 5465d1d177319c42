"""Results that are small enough to be read whole.

Each is one file: a line of JSON with its key, and then its content in zlib's format, whose checksum catches a file that
was cut or altered. A cache that is stale, broken or unwritable only costs time.
"""

import copy
import json
import os
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from ddrshell.plumbing.leftovers import temporary
from ddrshell.target.cache.folders import FACTS, KERNELS, own_items, require_private, temporary_name, usable_folder
from ddrshell.target.cache.keys import Key, Source, cache_key

MAX_FILES = {FACTS: 256, KERNELS: 2048}
MAX_KEY_LINE = 1 << 20
Fact = TypeVar("Fact")


def recall(folder_name: str, key: Key) -> bytes | None:
    """Return the content that is stored under a key, or None."""
    folder = usable_folder(folder_name)
    return read_value(folder / key.name, key) if folder else None


def remember(folder_name: str, key: Key, content: bytes) -> None:
    """Store content under a key, and drop the oldest values if there are too many."""
    if folder := usable_folder(folder_name):
        partial = folder / temporary_name()
        with suppress(OSError), temporary(partial):
            write_value(partial, key, content)
            os.replace(partial, folder / key.name)
            for old in own_items(folder_name)[MAX_FILES[folder_name] :]:
                old.unlink()


def write_value(path: Path, key: Key, content: bytes) -> None:
    path.touch(0o600, exist_ok=False)
    path.write_bytes(json.dumps(key).encode() + b"\n" + zlib.compress(content, 1))


def read_value(path: Path, key: Key) -> bytes | None:
    """Return a file's content. Return None if it is missing, damaged, another user's, or not that of the key."""
    with suppress(OSError, zlib.error), path.open("rb") as file:
        require_private(path, os.fstat(file.fileno()))  # A folder above may have been swapped since it was checked.
        stored = _parsed_key(file.readline(MAX_KEY_LINE))
        if stored and (stored.name, stored.code) == (key.name, key.code):
            return zlib.decompress(file.read())
    return None


def stored_key(path: Path | str) -> Key | None:
    with suppress(OSError), open(path, "rb") as file:
        return _parsed_key(file.readline(MAX_KEY_LINE))
    return None


def _parsed_key(line: bytes) -> Key | None:
    with suppress(ValueError, TypeError, RecursionError):
        name, sources, code = json.loads(line)
        return Key(name, tuple(Source(str(path), identity) for path, identity in sources), code)
    return None


class CachedValues:
    """Named JSON values about a dump or a library. With no sources, they are kept only in memory."""

    def __init__(self, sources: Sequence[Source], kind: str = "dump", code: str = "") -> None:
        self._key = cache_key(kind, sources, [code]) if sources else None
        content = recall(FACTS, self._key) if self._key else None
        self._values: dict[str, Any] = json.loads(content) if content else {}

    @property
    def sources(self) -> Sequence[Source]:
        """Return the files that the facts are about, or none if nothing of those may be kept on disk."""
        return self._key.sources if self._key else ()

    def stored(self, name: str) -> Any:
        return self._values.get(name)

    def get(self, name: str, find: Callable[[], Fact]) -> Fact:
        """Return the stored value, or else that of `find()`. Tuples come back as lists."""
        if name not in self._values:
            self._values[name] = json.loads(json.dumps(find()))
            if self._key:
                remember(FACTS, self._key, json.dumps(self._values).encode())
        return cast(Fact, self._values[name])

    def unstored(self) -> "CachedValues":
        """Return a copy that never writes to the disk, for a dump that is altered."""
        other = copy.copy(self)
        other._key, other._values = None, dict(self._values)
        return other

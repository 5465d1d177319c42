"""Gets a dump out of the file that the user named, which may be a container."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakSet

from ddrshell.plumbing.errors import CannotOpen
from ddrshell.target.cache import cache_key, source_of
from ddrshell.target.containers.contents import CORE, Contents
from ddrshell.target.containers.kinds import HPROF_MAGIC, is_container
from ddrshell.target.dump import Dump
from ddrshell.target.elf_core.other_files import LOOKED_AT
from ddrshell.target.elf_format import MAGIC
from ddrshell.target.modules import map_file

open_dumps: WeakSet[Dump] = WeakSet()


def looks_like_a_dump(path: Path) -> bool:
    with suppress(OSError):
        start = start_of(path)
        return start.startswith((MAGIC, HPROF_MAGIC)) or is_container(start)
    return False


def start_of(path: Path) -> bytes:
    with map_file(path) as file:
        return file[:LOOKED_AT]


def unwrapped(path: Path) -> Contents:
    """Return the dump that a file holds. A container is unpacked into the cache, once."""
    start = start_of(path)
    if start.startswith(MAGIC) or not is_container(start):
        return Contents(path)
    from ddrshell.target.cache.entries import cached_entry

    def unpack(folder: Path) -> object:
        from ddrshell.target.containers.extraction import extract

        return extract(path, folder)

    entry = cached_entry(cache_key("unpacked", [source_of(path)], ["target/containers"]), unpack)
    members = {name: entry.folder / ours for name, ours in entry.details["members"].items()}
    return Contents(entry.folder / CORE, members, entry.details["remarks"], entry)


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Turn an OSError into CannotOpen."""
    try:
        yield
    except OSError as error:
        culprit = f"{error.filename}: " if error.filename not in (None, str(path)) else ""
        raise CannotOpen(f"{culprit}{error.strerror or error}") from error

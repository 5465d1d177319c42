"""Gets a dump out of the file that the user named, which may be a container."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakSet

from ddrshell.plumbing.errors import CannotOpen
from ddrshell.target.cache import CachedValues, cache_key, source_of
from ddrshell.target.containers.contents import Contents, PassedOver
from ddrshell.target.containers.kinds import COMMENTED_GZIP, HPROF_MAGIC, PHD_MAGIC, SNAP_MAGIC, is_container
from ddrshell.target.dump import Dump
from ddrshell.target.elf_core.other_files import LOOKED_AT, not_a_core
from ddrshell.target.elf_format import MAGIC
from ddrshell.target.modules import map_file
from ddrshell.target.sniffing import Format

open_dumps: WeakSet[Dump] = WeakSet()


def looks_like_a_dump(path: Path) -> bool:
    with suppress(OSError):
        start = start_of(path)
        return start.startswith((MAGIC, HPROF_MAGIC, PHD_MAGIC, SNAP_MAGIC)) or is_container(start)
    return False


def start_of(path: Path) -> bytes:
    with map_file(path) as file:
        return file[:LOOKED_AT]


def no_dump(path: Path) -> CannotOpen:
    return CannotOpen(not_a_core(start_of(path)))


def unwrapped(path: Path) -> Contents:
    """Return the core that a file holds."""
    return unpacked(path, [])[0][0] if is_container(start_of(path)) else Contents(path)


def gzip_members(path: Path) -> list[list[int]] | None:
    """Return where the members start, if the file is a heap dump that the JVM compressed in blocks."""
    if not start_of(path).startswith(COMMENTED_GZIP):
        return None

    def find() -> list[list[int]] | None:
        from ddrshell.target.containers.gzip_blocks import BrokenBlock, GzipBlocks, find_members

        with map_file(path) as file, suppress(BrokenBlock):
            members = find_members(file)
            return members if members and GzipBlocks(file, members)[: len(HPROF_MAGIC)] == HPROF_MAGIC else None
        return None

    return CachedValues([source_of(path)], "members", "target/containers").get("members", find)


def unpacked(path: Path, formats: Sequence[Format]) -> tuple[list[Contents], dict[str, Path], list[PassedOver]]:
    """Return a container's dumps, its libraries and its other files. It is unpacked into the cache, once."""
    from ddrshell.target.cache.entries import cached_entry

    def unpack(folder: Path) -> object:
        from ddrshell.target.containers.extraction import extract

        return extract(path, folder, formats)

    entry = cached_entry(cache_key("unpacked", [source_of(path)], ["target/containers"], list(formats)), unpack)
    found, listed, passed_over = entry.details
    libraries, dumps = {name: entry.folder / ours for name, ours in listed}, []
    for name, ours, kind, extras in found:
        members = libraries | {extra: entry.folder / file for extra, file in extras.items()}
        dumps.append(Contents(entry.folder / ours, members, keeper=entry, name=name, kind=kind))
    return dumps, libraries, [PassedOver(*each) for each in passed_over]


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Turn an OSError into CannotOpen."""
    try:
        yield
    except OSError as error:
        culprit = f"{error.filename}: " if error.filename not in (None, str(path)) else ""
        raise CannotOpen(f"{culprit}{error.strerror or error}") from error

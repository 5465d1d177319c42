"""An open dump file of any kind."""

from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from ddrshell.target.cache import CachedValues
from ddrshell.target.containers.contents import Contents
from ddrshell.target.containers.sorting import is_trace_formats
from ddrshell.target.memory import Memory
from ddrshell.target.modules import map_file
from ddrshell.target.sources import NO_SOURCES
from ddrshell.target.watching import Watch


class Dump:
    facts: CachedValues  # for what is costly to find
    memory: Memory  # only if it has objects or a process; a heap dump's is of our own making, and is never shown
    snapshots = 1  # how many moments the file holds, as a log may have several thread dumps
    snapshot = 1  # the one that is open, from 1
    first_line: int | None = None  # where that starts in a text file
    is_altered = False  # by !set
    sources = NO_SOURCES  # only if it may need files of its JDK
    reader: str | None = None  # the module that opened it
    case_files: Collection[tuple[int, int]] = ()  # the device and the inode of each file that came with it

    def __init__(self, path: Path, contents: Contents) -> None:
        self.path = path  # as the user gave it
        self.contents = contents
        self.remarks = contents.remarks  # for the user, on opening
        self.plain_path = contents.core  # out of its container
        self.image = map_file(self.plain_path)
        self.content = contents.readable(self.image)  # It differs only for a file that is read in gzip blocks.
        self.watch = Watch(self.plain_path, self.image)
        self.written = (path if path.is_file() else self.plain_path).stat().st_mtime  # in seconds since 1970
        self._absolute_path = path.absolute()

    @property
    def name(self) -> str:
        """Return what its file is called: within its folder or archive, if it came in one."""
        return self.contents.name or self.path.name

    @property
    def trace_formats(self) -> dict[str, Path]:
        """Return the .dat files that came with it, by name. Of several copies, that nearest to it counts."""
        members, folders = self.contents.members, set(PurePosixPath(self.name).parents)
        names = sorted(
            filter(is_trace_formats, members), key=lambda name: len(folders & {*PurePosixPath(name).parents})
        )
        return {name.rpartition("/")[2]: members[name] for name in names}

    @property
    def is_cut_off(self) -> bool:
        return False

    def memory_file(self) -> BinaryIO:
        """Open the file that `memory` lies in."""
        return self.plain_path.open("rb")

    def own_files(self) -> list[Path]:
        """Return the files that it was opened from, and those that were made of them."""
        sources = [Path(source.path) for source in self.facts.sources]
        return [self._absolute_path, self.plain_path, *sources, *self.contents.parts, *self.contents.members.values()]

    def require_unchanged(self) -> None:
        """Raise FileChanged if the file is no longer what was opened."""
        self.watch.require_unchanged()

"""Finds the dumps in a file, an archive or a folder. Nothing that is found there is run or imported."""

import os
import re
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ddrshell.backends import detection
from ddrshell.plumbing.errors import CannotOpen, ShellError
from ddrshell.plumbing.text import counted, size_text
from ddrshell.target.containers import sorting
from ddrshell.target.containers.contents import CORE, MAX_DUMPS, Content, Contents, PassedOver
from ddrshell.target.containers.kinds import is_container
from ddrshell.target.dump_file import gzip_members, no_dump, opening, start_of, unpacked
from ddrshell.target.modules import map_file
from ddrshell.target.sniffing import HEAD, format_of, has_mark, is_text

MAX_ENTRIES = 20_000  # files and folders
MAX_DEPTH = 16
MAX_CONTAINERS = 200  # Each keeps a file open in the cache.
MAX_SEARCHED = 64 << 30  # bytes of text in one folder
MAX_MIXED = 64 << 20  # bytes of a log that is searched for a second kind of dump. Each kind costs a pass.
COMPARED = 1 << 20  # bytes at a time
LIBRARY = "a library, which is read only if it matches a core"
FORMATS = "the formats of trace messages, which serve a core or a Snap file"


class Gathering:
    def __init__(self, path: Path) -> None:
        self.dumps: list[tuple[Path, Contents]] = []  # each with the user's file that is it, or holds it
        self.passed_over: list[PassedOver] = []
        self.files: dict[tuple[int, int], str] = {}  # names, by device and inode
        self._libraries: dict[str, Path] = {}
        self._containers = self._searched = 0
        with detection.parts_explained(path):
            if path.is_dir():
                self._walk(path)
            elif is_container(start_of(path)):
                self._unpack(path, "")
            elif not self._take_plain(path, path.name):
                raise no_dump(path)
        if len(self.dumps) > 1:
            self._drop_copies()
        if not self.dumps:
            loss = next((f" ({name}: {reason})" for name, reason, is_loss in self.passed_over if is_loss), "")
            raise CannotOpen(f"it is a folder with no dump among its {counted(len(self.passed_over), 'file')}{loss}")
        for at, (file, contents) in enumerate(self.dumps):
            self.files.setdefault(_identity(contents.core.stat()), contents.name or "")
            if contents.kind in (CORE, detection.SNAP.name) and self._libraries:
                self.dumps[at] = file, contents._replace(members={**self._libraries, **contents.members})
        self.passed_over += [
            PassedOver(name, FORMATS if sorting.is_trace_formats(name) else LIBRARY) for name in self._libraries
        ]

    def second_kinds(self) -> Iterator[tuple[Path, Contents]]:
        """Yield a log again for each other kind of dump in it, as a console may have thread dumps and then a crash."""
        texts = {kind.name: kind.marks[0] for kind in detection.FORMATS if kind.marks}
        for path, contents in self.dumps:
            if contents.kind in texts and contents.core.stat().st_size <= MAX_MIXED:
                with map_file(contents.core) as log:
                    kinds = [kind for kind, mark in texts.items() if kind != contents.kind and has_mark(log, mark)]
                yield from ((path, contents._replace(kind=kind)) for kind in kinds)

    def _walk(self, root: Path) -> None:
        """Take each file, the shallowest first, so that a limit costs the most remote ones."""
        folders, left = deque([(root, "")]), MAX_ENTRIES
        while folders:
            folder, prefix = folders.popleft()
            try:
                with opening(folder), os.scandir(folder) as listing:
                    entries = [entry for _, entry in zip(range(left + 1), listing, strict=False)]
            except CannotOpen as error:
                self.passed_over.append(PassedOver(prefix or ".", str(error), True))
                continue
            for entry in sorted(entries, key=lambda entry: natural_order(entry.name)):
                name, left = prefix + entry.name, left - 1
                if left < 0 or len(self.dumps) >= MAX_DUMPS:
                    limit = f"{MAX_ENTRIES:,} files" if left < 0 else f"{MAX_DUMPS:,} dumps"
                    self.passed_over.append(PassedOver("the rest", f"the folder has more than {limit}", True))
                    return
                if not entry.is_dir(follow_symlinks=False):
                    self._try_file(Path(entry.path), name)
                elif entry.name.startswith("."):
                    self.passed_over.append(PassedOver(f"{name}/", "a hidden folder"))
                elif name.count("/") >= MAX_DEPTH:
                    self.passed_over.append(PassedOver(f"{name}/", f"it is more than {MAX_DEPTH} folders deep", True))
                else:
                    folders.append((Path(entry.path), f"{name}/"))

    def _try_file(self, path: Path, name: str) -> None:
        try:
            with opening(path):
                if reason := self._take_file(path, name):
                    self.passed_over.append(PassedOver(name, reason))
        except ShellError as error:
            is_loss = not str(error).startswith(("unpacked, it is", "it is an archive with no"))
            self.passed_over.append(PassedOver(name, str(error) if is_loss else "a container with no dump", is_loss))

    def _take_file(self, path: Path, name: str) -> str | None:
        """Take a file of a folder if it is wanted, and otherwise return why it is not."""
        if path.is_symlink() and not os.path.isfile(path):
            return "a link that leads to no file"
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            return "not a regular file"
        if not status.st_size:  # The system's shell may just have made it, for this run's output.
            return "empty"
        if reason := sorting.reason_in_name(name):
            self.files.setdefault(_identity(status), name)
            return reason
        if (first := self.files.setdefault(_identity(status), name)) != name:
            return f"the same file as {first}"
        with path.open("rb") as file:
            start = file.read(HEAD)
        self._searched += status.st_size if is_text(start) else 0
        if sorting.is_library(start) or sorting.is_trace_formats(name):
            self._libraries[name] = path
        elif is_container(start):
            self._containers += 1
            if self._containers > MAX_CONTAINERS:
                raise CannotOpen(f"the folder has more than {MAX_CONTAINERS} compressed files and archives")
            self._unpack(path, name)
        elif self._searched > MAX_SEARCHED and is_text(start):
            raise CannotOpen(f"the folder has more than {size_text(MAX_SEARCHED)} of text to search")
        elif not self._take_plain(path, name):
            if _is_our_output(status):
                del self.files[_identity(status)]
            return sorting.reason_in_content(start)
        return None

    def _take_plain(self, path: Path, name: str) -> bool:
        with map_file(path) as content:
            kind = format_of(content, detection.FORMATS)
        if kind:
            self.dumps.append((path, Contents(path, name=name, kind=kind.name)))
        return kind is not None

    def _unpack(self, path: Path, name: str) -> None:
        if members := gzip_members(path):
            self.dumps.append((path, Contents(path, name=name or path.name, kind=detection.HPROF.name, blocks=members)))
            return
        dumps, libraries, passed_over = unpacked(path, detection.FORMATS)
        prefix = f"{name}/" if name else ""
        for contents in dumps[: MAX_DUMPS - len(self.dumps)]:
            inner = prefix + contents.name if contents.name else name or path.name
            self.dumps.append((path, contents._replace(name=inner)))
        self._libraries |= {prefix + member: file for member, file in libraries.items()}
        self.passed_over += [each._replace(name=prefix + each.name) for each in passed_over]

    def _drop_copies(self) -> None:
        """Keep one of each file. Tickets often have an archive beside what was unpacked from it."""
        import zlib

        kept, first_of = [], dict[object, Contents]()
        for path, contents in self.dumps:
            with suppress(OSError, CannotOpen), map_file(contents.core) as file:
                content = contents.readable(file)
                sample = len(content), zlib.crc32(content[:HEAD] + content[-HEAD:])
                first = first_of.setdefault(sample, contents)
                if first is not contents and _has_content(first, content):
                    self.passed_over.append(PassedOver(contents.name or "", f"a copy of {first.name}"))
                    continue
            kept.append((path, contents))
        self.dumps = kept


def _has_content(contents: Contents, other: Content) -> bool:
    with map_file(contents.core) as file:
        own = contents.readable(file)
        return all(own[at : at + COMPARED] == other[at : at + COMPARED] for at in range(0, len(own), COMPARED))


def natural_order(name: str) -> list[str]:
    """Return a key by which dump9 comes before dump10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", name)]


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _is_our_output(status: os.stat_result) -> bool:
    with suppress(OSError):
        return any(os.path.samestat(status, os.fstat(descriptor)) for descriptor in (1, 2))
    return False

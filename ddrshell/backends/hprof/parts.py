"""Joins the files of a heap dump whose JVM was killed before it merged them.

From JDK 22, names and stacks go to X and the heap's segments to X.p0, X.p1 and so on, one for each thread. X is flushed
once all those are complete. Then each is appended to X and deleted, and the end record comes last
(services/heapDumper.cpp, JDK 22 to 28).
"""

import io
import os
from collections.abc import Mapping
from contextlib import suppress
from mmap import mmap
from pathlib import Path
from typing import BinaryIO

from ddrshell.backends.hprof import format as f
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.progress import progress
from ddrshell.plumbing.text import counted
from ddrshell.target.cache import cache_key, source_of
from ddrshell.target.cache.entries import cached_entry
from ddrshell.target.containers.contents import CORE, Contents
from ddrshell.target.containers.extraction import require_space
from ddrshell.target.containers.streams import BLOCK, Stream, decompressed
from ddrshell.target.modules import map_file

END_RECORD = bytes([f.END]).ljust(f.RECORD_HEADER, b"\0")
COPIED_AT_ONCE = 4 << 20


def joined(path: Path, contents: Contents, parts: Mapping[int, Path]) -> Contents:
    """Return the dump that a file makes together with its parts, which are by number. A whole file ignores them."""
    with map_file(contents.core) as main:
        if main[-len(END_RECORD) :] == END_RECORD:
            return contents
        files = [source_of(file) for file in (path, *parts.values())]
        key = cache_key("joined", files, ["backends/hprof", "target/containers"], list(parts))
        entry = cached_entry(key, lambda folder: _join(main, parts, folder / CORE))
    names = ", ".join(part.name for part in parts.values())
    remark = f"the JVM did not finish this dump, so it is read together with its {counted(len(parts), 'part')}: {names}"
    return Contents(entry.folder / CORE, {}, [remark, *entry.details], entry, list(parts.values()))


def refuse_alone(path: Path) -> None:
    """Raise CannotOpen if the file is one of the parts."""
    start = b""
    with path.open("rb") as file, suppress(CannotOpen):  # The caller has a reason to refuse it already.
        start = _unpacked(file).read(f.RECORD_HEADER + 1)
    if start[:5] == bytes([f.SEGMENT, 0, 0, 0, 0]) and len(start) > f.RECORD_HEADER:
        main = path.with_suffix("")
        advice = f"open {main}, which reads its parts too"
        if main == path or not main.is_file():
            advice = "it has no names of classes, so put it back as NAME.pN beside its main file NAME, and open that"
        raise CannotOpen(f"it is one part of a heap dump that the JVM did not finish; {advice}")


def _join(main: mmap, parts: Mapping[int, Path], target: Path) -> list[str]:
    """Write one HPROF file, with an end record only if nothing is lost. Return a remark on each loss."""
    with next(iter(parts.values())).open("rb") as file:
        kept, has_traces, has_heap, is_flushed = _usable(main, _unpacked(file).read(BLOCK))
    remarks = []
    if not (has_traces and is_flushed):
        remarks.append(
            "the JVM was still writing the parts, so each may lack its end, and names and stacks may be lost"
        )
    first = min(parts) if has_heap else 0  # Those before it were merged.
    if absent := len(range(first, max(parts) + 1)) - len(parts):
        remarks.append(f"{absent:,} of the parts before {parts[max(parts)].name} are missing")
    total = sum(part.stat().st_size for part in parts.values())
    require_space(target.parent, kept + total)
    with (
        open(target, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as out,
        progress("Joining the parts", len(parts)) as show,
    ):
        for start in range(0, kept, COPIED_AT_ONCE):
            out.write(main[start : min(start + COPIED_AT_ONCE, kept)])
        for done, part in enumerate(parts.values()):
            show(done)
            with part.open("rb") as file:
                if not _copy_segments(_unpacked(file), out, target.parent):
                    remarks.append(f"{part.name} is cut off or damaged, so only its whole segments are read")
        if not remarks:
            out.write(END_RECORD)
    return remarks


def _usable(main: mmap, start_of_part: bytes) -> tuple[int, bool, bool, bool]:
    """Return how many bytes of the main file to keep, and whether those have traces, have a heap, and were flushed.

    A part that was being merged is in the main file too, as far as the merge got.
    """
    kept, tags = min(f.HEADER.size, len(main)), set[int]()

    def starts_part() -> bool:
        return bool(start_of_part) and start_of_part.startswith(main[kept : kept + len(start_of_part)])

    for tag, _, end in f.records(main, kept):
        if tag == f.SEGMENT and starts_part():
            break
        kept = end
        tags.add(tag)
    return kept, f.TRACE in tags, f.SEGMENT in tags, kept == len(main) or starts_part()


def _copy_segments(part: BinaryIO, out: BinaryIO, folder: Path) -> bool:
    """Append a part's whole segments, and return whether that was all of it."""
    while (header := part.read(f.RECORD_HEADER)) not in (b"", END_RECORD):
        if len(header) < f.RECORD_HEADER or header[0] != f.SEGMENT:
            return False
        start, (left,) = out.tell(), f.LENGTH.unpack_from(header, 5)
        out.write(header)
        while left and (block := part.read(min(left, COPIED_AT_ONCE))):
            require_space(folder, len(block))
            left -= out.write(block)
        if left:
            out.truncate(out.seek(start))
            return False
    return True


def _unpacked(file: BinaryIO) -> BinaryIO:
    return io.BufferedReader(decompressed(Stream(iter(lambda: file.read(BLOCK), b""))), BLOCK)

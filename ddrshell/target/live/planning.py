"""Decides which bytes a snapshot holds, and where each is read so that the process gains no page by it."""

import errno
import mmap
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

from ddrshell.target.elf_format import MAGIC
from ddrshell.target.live.mappings import MappedFiles, ProcMapping, mappings_of
from ddrshell.target.live.pagemap import Pages, pages_of
from ddrshell.target.live.ranges import merged, total, without

UNREADABLE = ("[vvar", "[vsyscall]")
# HotSpot's counters, and OpenJ9's class cache (J9SH_VERSION_STRING_SPEC in runtime/oti/shchelp.h, 0.46 to 0.60).
VM_FILES = re.compile(r"/hsperfdata_[^/]*/\d+|/C\d+M\d+F[0-9a-f]+A\d+\w*_[^/]*_G\d+|^/SYSV[0-9a-f]{8}")
RUNTIME_IMAGE = re.compile(r"/lib/modules( \(deleted\))?$")  # The VM copies what it uses of this.
# A search index or a message log may map a terabyte, which no pause could copy.
MAX_PROGRAM_FILE_BYTES = 512 << 20
MAX_PROGRAM_FILES = 256


class Read(NamedTuple):
    addresses: range
    descriptor: int | None = None  # None for process_vm_readv(2), which is the fastest way
    position: int = 0  # of the first address, in the descriptor's file
    can_wait: bool = False  # The process cannot write these bytes, so they are read once it runs again.


class Part(NamedTuple):
    """What the snapshot has of one mapping. Bytes that are held and not read are known to be zeros."""

    mapping: ProcMapping
    held: list[range]
    reads: list[Read]
    paged_in: int = 0  # bytes that the process gains, as they can be had in no other way
    alias_of: ProcMapping | None = None  # an earlier mapping of the same bytes: ZGC maps its heap three times


class SnapshotPlan(NamedTuple):
    parts: list[Part]
    too_large: list[ProcMapping]  # the program's shared files past the limits
    unreachable: list[ProcMapping]  # shared files of which only the pages in use can be had

    @property
    def size(self) -> int:
        return sum(len(read.addresses) for part in self.parts for read in part.reads)

    @property
    def paged_in(self) -> int:
        return sum(part.paged_in for part in self.parts)


class Planner:
    def __init__(self, pid: int, pagemap: int, memory: int, files: MappedFiles) -> None:
        self._pid, self._pagemap, self._memory, self._files = pid, pagemap, memory, files

    def plan(self) -> SnapshotPlan:
        mappings, plan = mappings_of(self._pid), SnapshotPlan([], [], [])
        shared = [mapping for mapping in mappings if mapping.is_shared and _is_readable(mapping)]
        chosen = self._shared_parts(shared, plan)
        for mapping in mappings:
            if mapping.is_shared or not _is_readable(mapping):
                plan.parts.append(chosen.get(mapping) or Part(mapping, [], []))
            elif mapping.is_anonymous:
                plan.parts.append(self._anonymous(mapping))
            else:
                plan.parts.append(self._private_file(mapping))
        return plan

    def _anonymous(self, mapping: ProcMapping) -> Part:
        if mapping.path == "[vdso]":
            return Part(mapping, [mapping.addresses], [Read(mapping.addresses)])
        pages = pages_of(self._pagemap, mapping.addresses)
        return Part(mapping, [mapping.addresses], self._in_memory(pages, pages.of_file), total(pages.swapped))

    def _private_file(self, mapping: ProcMapping) -> Part:
        """Choose as the kernel does for a core: all if a page was written, and otherwise only an ELF header."""
        pages = pages_of(self._pagemap, mapping.addresses)
        wanted = mapping.addresses
        if not pages.anonymous and not mapping.is_deleted:
            wanted = wanted[: mmap.PAGESIZE]
            if mapping.offset or not self._is_elf(mapping, pages):
                return Part(mapping, [], [])
        resident = without(pages.of_file, [range(wanted.stop, mapping.end)])
        reads, paged_in = self._in_memory(pages, resident), total(pages.swapped)
        absent = without([wanted], [*pages.anonymous, *resident])
        if not absent:
            return Part(mapping, [wanted], reads, paged_in)
        if (file := self._files.descriptor(mapping)) is None:
            # A library that an upgrade replaced. The VM cannot be read without it, and its pages can be dropped again.
            return Part(mapping, [wanted], [*reads, *map(Read, absent)], paged_in + total(absent))
        past_end = range(_end_of_file(mapping, file), mapping.end)
        reads += [_file_read(mapping, file, run, can_wait=True) for run in without(absent, [past_end])]
        return Part(mapping, merged([*without([wanted], [past_end]), *pages.anonymous]), reads, paged_in)

    def _is_elf(self, mapping: ProcMapping, pages: Pages) -> bool:
        if pages.of_file and mapping.start in pages.of_file[0]:
            return os.pread(self._memory, len(MAGIC), mapping.start) == MAGIC
        file = self._files.descriptor(mapping)
        return file is not None and os.pread(file, len(MAGIC), 0) == MAGIC

    def _shared_parts(self, mappings: list[ProcMapping], plan: SnapshotPlan) -> dict[ProcMapping, Part]:
        """Choose among shared mappings: all of the VM's, and the program's, smallest first, within the limits."""
        parts, first_views = dict[ProcMapping, Part](), dict[object, Part]()
        program_bytes, program_files = 0, set[object]()
        for mapping in sorted(mappings, key=lambda mapping: len(mapping.addresses)):
            is_limited = not _belongs_to_vm(mapping)
            if is_limited and RUNTIME_IMAGE.search(mapping.path):
                continue
            view = mapping.file, mapping.offset, len(mapping.addresses), "w" in mapping.permissions
            if first := first_views.get(view):
                parts[mapping] = _alias(first, mapping)
                continue
            if is_limited and len(program_files) >= MAX_PROGRAM_FILES and mapping.file not in program_files:
                plan.too_large.append(mapping)
                continue
            file = self._files.descriptor(mapping)
            part = self._resident(mapping) if file is None else _whole_file(mapping, file)
            if is_limited:
                program_files.add(mapping.file)
                size = total(read.addresses for read in part.reads)
                if program_bytes + size > MAX_PROGRAM_FILE_BYTES:
                    plan.too_large.append(mapping)
                    continue
                program_bytes += size
            parts[mapping] = part
            if file is not None:
                first_views[view] = part
            elif part.held != [mapping.addresses] and mapping.path.startswith("/"):  # not a ring of io_uring or perf
                plan.unreachable.append(mapping)
        return parts

    def _resident(self, mapping: ProcMapping) -> Part:
        """Choose only the pages that are mapped. Another may be a hole, which a read would allocate."""
        resident = merged(pages_of(self._pagemap, mapping.addresses).of_file)
        return Part(mapping, resident, list(map(Read, resident)))

    def _in_memory(self, pages: Pages, of_file: Iterable[range]) -> list[Read]:
        """Return the reads of pages that the process has."""
        # process_vm_readv pins what it reads, and that gives the process its own copy of a copy-on-write page.
        unpinned = [Read(run, self._memory, run.start) for run in pages.copy_on_write]
        return [*map(Read, merged([*pages.exclusive, *pages.swapped, *of_file])), *unpinned]


@contextmanager
def planner_for(pid: int) -> Iterator[Planner]:
    """Yield a planner, whose descriptors stay open until the block ends. This takes permission to trace."""
    with ExitStack() as stack:
        pagemap, memory = (stack.enter_context(open(f"/proc/{pid}/{name}", "rb", 0)) for name in ("pagemap", "mem"))
        yield Planner(pid, pagemap.fileno(), memory.fileno(), stack.enter_context(closing(MappedFiles(pid))))


def _is_readable(mapping: ProcMapping) -> bool:
    return mapping.permissions.startswith("r") and not mapping.path.startswith(UNREADABLE)


def _belongs_to_vm(mapping: ProcMapping) -> bool:
    """Return whether it is the VM's. A deleted, writable file is the heap of ZGC or -XX:AllocateHeapAt."""
    return (mapping.is_deleted and "w" in mapping.permissions) or bool(VM_FILES.search(mapping.path))


def _whole_file(mapping: ProcMapping, file: int) -> Part:
    held, base = range(mapping.start, _end_of_file(mapping, file)), mapping.start - mapping.offset
    can_wait = "w" not in mapping.permissions and not _belongs_to_vm(mapping)
    data = _data_in(file, range(held.start - base, held.stop - base))
    reads = [_file_read(mapping, file, range(base + run.start, base + run.stop), can_wait) for run in data]
    return Part(mapping, merged([held]), reads)


def _alias(first: Part, mapping: ProcMapping) -> Part:
    shift = mapping.start - first.mapping.start
    return Part(mapping, [range(run.start + shift, run.stop + shift) for run in first.held], [], alias_of=first.mapping)


def _end_of_file(mapping: ProcMapping, file: int) -> int:
    """Return the address past the file's last page, beyond which the process itself would get SIGBUS."""
    size = max(os.fstat(file).st_size - mapping.offset, 0)
    return min(mapping.start + size + -size % mmap.PAGESIZE, mapping.end)


def _file_read(mapping: ProcMapping, file: int, addresses: range, can_wait: bool) -> Read:
    return Read(addresses, file, mapping.offset + addresses.start - mapping.start, can_wait)


def _data_in(file: int, offsets: range) -> Iterator[range]:
    """Yield the stretches of a sparse file that are not holes."""
    position = offsets.start
    while position < offsets.stop:
        try:
            start = os.lseek(file, position, os.SEEK_DATA)
            position = os.lseek(file, start, os.SEEK_HOLE)
        except OSError as error:
            if error.errno != errno.ENXIO:  # That one means that only holes follow.
                yield range(position, offsets.stop)
            return
        if start < offsets.stop:
            yield range(start, min(position, offsets.stop))

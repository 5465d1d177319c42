"""The memory of an HPROF file: its image, in a nameless file that has only the pages that were read."""

import mmap
import tempfile
import weakref
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING

from ddrshell.arch.byte_order import LITTLE
from ddrshell.backends.hprof.catalogue import MARKS, PAGE, PAGE_SHIFT, STATIC_VALUES, Catalogue
from ddrshell.plumbing.errors import Fault
from ddrshell.target.cache.folders import SCRATCH, usable_folder
from ddrshell.target.containers.contents import Content
from ddrshell.target.memory import END, NEARBY_BITS, Extent, Memory
from ddrshell.target.modules import map_file

if TYPE_CHECKING:
    from ddrshell.backends.hprof.pages import Pages
    from ddrshell.compiled.arrays import Array


class Image(Memory):
    def __init__(self, content: Content, catalogue: Catalogue, folder: Path) -> None:
        statics, first_static = (folder / STATIC_VALUES).read_bytes(), catalogue.extents[-1][2]
        self.file = tempfile.TemporaryFile(dir=usable_folder(SCRATCH))  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.file.seek(first_static)
        self.file.write(statics)
        self.file.flush()
        self._buffer, starts = mmap.mmap(self.file.fileno(), 0), map_file(folder / "starts")
        extents = [Extent(start, end, self._buffer, offset) for start, end, offset in catalogue.extents]
        super().__init__([*extents, Extent(MARKS, MARKS + len(starts), starts, 0)], order=LITTLE)
        self._sources, self._lock = (content, catalogue, folder), RLock()
        self._is_filled = bytearray(first_static >> PAGE_SHIFT)  # by page
        self._is_whole = False

    def extent_at(self, address: int) -> Extent:
        """Return the page of an address, or the whole extent once all pages are filled."""
        extent = self.extents[bisect_right(self._starts, address) - 1]
        if not extent.start <= address < extent.end:
            raise Fault(address, self.why_missing(address))
        page = (extent.offset + address - extent.start) >> PAGE_SHIFT
        if not self._is_whole and extent.buffer is self._buffer and page < len(self._is_filled):
            if not self._is_filled[page]:
                with self._lock:
                    self._pages.fill([page])
            start = address & -PAGE
            extent = Extent(start, min(start + PAGE, extent.end), self._buffer, page << PAGE_SHIFT)
        self.nearby[address >> NEARBY_BITS] = extent[:]
        return extent

    def held(self, start: int = 0, end: int = END) -> Iterator[Extent]:
        self.prepare_all()
        return self.places(start, end)

    def prepare(self, addresses: "Array", sizes: "Array | int") -> None:
        if not self._is_whole:
            with self._lock:
                self._pages.fill(self._pages.pages_of(addresses, sizes))
                self._is_whole = 0 not in self._is_filled

    def prepare_all(self) -> None:
        with self._lock:
            self._pages.fill(range(len(self._is_filled)))
            self._is_whole = True

    @cached_property
    def _pages(self) -> "Pages":
        from ddrshell.backends.hprof.pages import Pages

        return Pages(*self._sources, self.file, self._buffer, self._is_filled)

"""Fills pages of an HPROF file's image from the records that have their objects."""

import os
from collections.abc import Sequence
from mmap import mmap
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ddrshell.backends.hprof import index_files as i
from ddrshell.backends.hprof.catalogue import PAGE, PAGE_SHIFT, Catalogue
from ddrshell.backends.hprof.kernels.filling import copy_elements, fill
from ddrshell.backends.hprof.windows import WINDOW, Windows
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import pieces
from ddrshell.model.bulk import enumerate_items
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.text import size_text
from ddrshell.target.containers.contents import Content

SPARE_SPACE = 128 << 20  # to leave free on the disk
JOINED_GAP = 1 << 10  # bytes between two visits that are made as one


class Pages:
    def __init__(
        self, content: Content, catalogue: Catalogue, folder: Path, file: BinaryIO, image: mmap, is_filled: bytearray
    ) -> None:
        self._windows, self._catalogue, self._files, self._file = (
            Windows(content),
            catalogue,
            i.IndexFiles(folder),
            file,
        )
        self._plan, self._areas = self._files.plan(catalogue), i.areas_of(catalogue.extents[:-1])
        self._image, self._is_filled = np.frombuffer(image, np.uint8), np.frombuffer(is_filled, np.bool_)
        self._fillers = np.array(catalogue.fillers, np.int64)
        self._allowance = len(content)  # bytes that single pages may take to read, before all are filled at once

    def pages_of(self, addresses: Array, sizes: Array | int) -> Array:
        """Return the pages that have these bytes. An address outside the image has none."""
        starts, ends, to_offsets = self._areas.T
        areas = starts.searchsorted(addresses, "right") - 1
        inside = (areas >= 0) & (addresses < ends[areas]) & (np.asarray(sizes) > 0)
        firsts = (addresses + to_offsets[areas])[inside] >> PAGE_SHIFT
        lasts = (np.minimum(addresses + sizes, ends[areas]) - 1 + to_offsets[areas])[inside] >> PAGE_SHIFT
        count = len(self._is_filled) + 1
        return np.flatnonzero(np.cumsum(np.bincount(firsts, minlength=count) - np.bincount(lasts + 1, minlength=count)))

    def fill(self, wanted: Sequence[int] | Array) -> None:
        """Fill those of these pages that are not yet filled. They must be in rising order."""
        pages = np.asarray(wanted, np.int64)
        pages = pages[~self._is_filled[pages]]
        if not len(pages):
            return
        is_most = 2 * len(pages) > len(self._is_filled)
        stretches = self._stretches(pages[:0] if is_most else pages)
        self._allowance -= self._cost(stretches)
        if is_most or self._allowance < 0:
            pages, stretches = np.flatnonzero(~self._is_filled), self._files["slices"]
        self._require_room(len(pages) << PAGE_SHIFT)
        first, stop = int(pages[0]) << PAGE_SHIFT, (int(pages[-1]) + 1) << PAGE_SHIFT
        self._windows.each(
            "Reading objects", stretches, lambda data, _: fill(data, self._plan, self._image, first, stop)
        )
        for run in np.split(pages, np.flatnonzero(np.diff(pages) > 1) + 1):
            self._copy_apart(int(run[0]) << PAGE_SHIFT, (int(run[-1]) + 1) << PAGE_SHIFT)
        fillers = self._fillers[np.isin(self._fillers >> PAGE_SHIFT, pages)] if len(self._fillers) else self._fillers
        self._image.view(np.uint32)[fillers >> 2] = self._catalogue.filler_row
        self._is_filled[pages] = True

    def _stretches(self, pages: Array) -> Array:
        """Return where the file has the objects of these pages. The visits of neighbours are joined."""
        firsts, slices = self._files["first_visits"], self._files["slices"]
        pages = pages[pages < len(firsts) - 1]
        owners, places = enumerate_items(firsts[pages + 1] - firsts[pages])
        visits: Array = self._files["visits"][firsts[pages][owners] + places]
        if len(visits) < 2:
            return visits
        starts, stops = visits[visits[:, 0].argsort()].T
        stops, in_slice = np.maximum.accumulate(stops), slices[:, 0].searchsorted(starts, "right")
        breaks = np.flatnonzero((starts[1:] > stops[:-1] + JOINED_GAP) | (in_slice[1:] != in_slice[:-1]))
        return np.column_stack([starts[np.append(0, breaks + 1)], stops[np.append(breaks, -1)]])

    def _cost(self, stretches: Array) -> int:
        """Return the bytes to read. Of a compressed file, each block that is touched is inflated whole."""
        if isinstance(self._windows.content, mmap):
            return int((stretches[:, 1] - stretches[:, 0]).sum())
        return WINDOW * len(set((stretches[:, 0] // WINDOW).tolist()))

    def _copy_apart(self, low: int, high: int) -> None:
        """Copy what lies between two offsets of the arrays that `fill` gives only a header."""
        apart = self._files["apart"]
        first, stop = apart[:, i.OFFSET].searchsorted([low, high]).tolist()
        for offset, position, count, width, stored in apart[max(first - 1, 0) : stop].tolist():
            length = stored or self._catalogue.id_size
            for start, end in pieces(min(count, -((offset - high) // width)), WINDOW, max((low - offset) // width, 0)):
                window = self._windows.between(position + start * length, position + end * length)
                copy_elements(window, end - start, stored, self._plan, self._image[offset + start * width :])

    def _require_room(self, size: int) -> None:
        """Refuse what would fill the disk, as that would be a SIGBUS."""
        status = os.fstatvfs(self._file.fileno())
        if (free := status.f_bavail * status.f_frsize) < size + min(SPARE_SPACE, 16 * size + PAGE):
            raise ShellError(
                f"reading these objects takes {size_text(size)} on the cache's disk until the shell ends, and "
                f"{size_text(free)} is left; set DDRSHELL_CACHE to a folder with more"
            )

"""Gives addresses to the objects of a file whose ids are not all addresses.

The hprof agent counts its objects. JDK 28 counts the values that are flattened into other objects, whose holders then
have too little room for references to them. In both cases every object gets a new place, in the order of the ids.
"""

from collections.abc import Sequence

import numpy as np

from ddrshell.backends.hprof.catalogue import ELSEWHERE
from ddrshell.backends.hprof.kernels import surveying as k
from ddrshell.backends.hprof.kernels.records import NOWHERE, Numbers
from ddrshell.backends.hprof.reading.marking import Marking
from ddrshell.backends.hprof.reading.outline import Outline
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.text import size_text

FIRST_ADDRESS = 1 << 36  # above any id of 4 bytes, so that neither is taken for the other
ALIGNMENT = 8
MAX_SPAN = (ELSEWHERE - (1 << 20)) * ALIGNMENT  # what a narrow reference reaches


class Numbering:
    """`ids` and `addresses` are empty if the file's ids serve as they are."""

    def __init__(self, outline: Outline) -> None:
        self.ids = self.addresses = np.zeros(0, np.int64)
        self.marking = outline.marking
        odd, plain = outline.counts[[k.ODD_IDS, k.PLAIN_IDS]].tolist()
        if odd > plain or outline.counts[k.HAS_FLATTENED]:
            self._renumber(outline, odd + plain)

    def addresses_of(self, keys: Sequence[int]) -> Sequence[int]:
        """Return the address of each id. Null stays null."""
        if not len(self.ids):
            return keys
        wanted = np.array(keys, np.uint64).view(np.int64)
        places = np.searchsorted(self.ids, wanted).clip(max=len(self.ids) - 1)
        addresses = np.where(self.ids[places] == wanted, self.addresses[places], NOWHERE)
        return list(np.where(wanted == 0, 0, addresses).tolist())

    def address_of(self, key: int) -> int:
        return self.addresses_of([key])[0]

    def _renumber(self, outline: Outline, total: int) -> None:
        ids, lengths, count = np.zeros(total, np.int64), np.zeros(total, np.int64), 0
        for start, stop in outline.slices:
            count = k.list_ids(outline.windows.between(start, stop), outline.id_size, ids, lengths, count)
        self.ids, firsts = np.unique(ids[:count], return_index=True)
        rooms = (lengths[firsts] + ALIGNMENT - 1) & -ALIGNMENT  # No object is longer in the image than its record.
        span = int(rooms.sum())
        if span > MAX_SPAN:
            raise CannotOpen(f"its ids are not addresses, and such a file may have at most {size_text(MAX_SPAN)}")
        self.addresses = FIRST_ADDRESS + np.cumsum(rooms) - rooms
        self.marking = Marking(Numbers(outline.id_size, self.ids, self.addresses))
        for start, stop in outline.slices:
            self.marking.add(outline.windows.between(start, stop), start)

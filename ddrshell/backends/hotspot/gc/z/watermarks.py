"""Stack watermarks, which vmStructs leaves out: they hold the colours that the words of a stack lack.

Source: runtime/stackWatermark.hpp and gc/z/zStackWatermark.hpp, JDK 21 to 25.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.zgc.layouts import COLOUR, ZLayout
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD

# In a ZStackWatermark. Confirmed by its pointer back to the thread, and by each colour being a valid one.
STATE, THREAD, ITERATOR, HISTORY, NEWEST = 0x08, 0x20, 0x28, 0xB0, 0xE0
HISTORY_LENGTH = 3
ITERATOR_THREAD, ITERATOR_LAST_FRAME = 0x00, 0x08
WHOLE_STACK = 1 << 64


class Stretch(NamedTuple):
    """Frames whose stack pointer is at most `limit` were last fixed up when `colour` was good."""

    colour: int
    limit: int


class Watermarks:
    def __init__(self, types: VmStructs, layout: ZLayout) -> None:
        self._types, self._memory, self._layout = types, types.memory, layout
        self._offset: int | None = None
        self.stretches = cache(lambda thread: list(self._read(thread)))

    def colour(self, thread: int, sp: int) -> int:
        """Return the colour of a frame's words or, with an `sp` of 0, of those that the thread keeps outside frames."""
        return next(stretch.colour for stretch in self.stretches(thread) if sp <= stretch.limit)

    def _read(self, thread: int) -> Iterator[Stretch]:
        """Yield a stack's stretches from the innermost frames outwards. The last reaches the base of the stack."""
        memory, watermark = self._memory, self._find(thread)
        colour, done = divmod(memory.u32(watermark + STATE), 2)
        if done:
            yield Stretch(colour, WHOLE_STACK)
            return
        iterator, newest = memory.u64(watermark + ITERATOR), memory.u32(watermark + NEWEST)
        if newest < HISTORY_LENGTH and memory.u64(iterator + ITERATOR_THREAD) == thread:
            yield Stretch(colour, memory.u64(iterator + ITERATOR_LAST_FRAME))
            for index in range(newest, -1, -1):
                colour, limit = memory.words(watermark + HISTORY + index * 2 * WORD, 2)
                if not self._is_colour(colour):
                    break
                yield Stretch(colour, limit or WHOLE_STACK)
                if not limit:
                    return
        raise Damaged(f"the stack watermark at {watermark:#x} does not cover its thread's stack", watermark)

    def _find(self, thread: int) -> int:
        offsets = range(0, self._types.size("JavaThread"), WORD) if self._offset is None else [self._offset]
        for offset in offsets:
            watermark = self._memory.u64(thread + offset)
            if (
                self._memory.readable(watermark, NEWEST + WORD)
                and self._memory.u64(watermark + THREAD) == thread
                and self._is_colour(self._memory.u32(watermark + STATE) >> 1)
            ):
                self._offset = offset
                return watermark
        raise Damaged(f"the thread at {thread:#x} has no ZGC stack watermark", thread)

    def _is_colour(self, colour: int) -> bool:
        return colour <= COLOUR and not any(self._layout.colour_violations(colour))

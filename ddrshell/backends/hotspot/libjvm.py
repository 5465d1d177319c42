"""The VM's own library. What vmStructs does not export is found by searching its variables and its strings."""

import re
from collections.abc import Callable, Iterator
from typing import TypeVar

from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD, Memory
from ddrshell.target.process import Target

Found = TypeVar("Found")


class Libjvm:
    def __init__(self, target: Target) -> None:
        self.target, self.memory = target, target.memory
        # A profiler may map the file once more, in one piece, to read its symbols.
        self.module = max(target.modules.named("libjvm.so"), key=lambda module: len(module.mappings))

    def __contains__(self, address: int) -> bool:
        return self.module.start <= address < self.module.end

    def searched(self, name: str, search: Callable[[], Found]) -> Found:
        """Return the JSON result of a search, which is cached. An altered dump is searched anew."""
        facts = self.target.facts
        return facts.get(f"hotspot.{name}", search) if facts.sources else search()

    def globals(self) -> Iterator[int]:
        """Yield the words of the writable data, in address order."""
        for segment in (segment for segment in self.module.segments if "w" in segment.permissions):
            for low, high, _, _ in self.memory.held(segment.start & -WORD, segment.end):
                yield from self.memory.words(low, (high - low) // WORD)

    def outside_pointers(self, size: int = 1) -> list[int]:
        """Return the distinct globals that point to `size` readable bytes outside the library, as on the C heap."""
        return [word for word in dict.fromkeys(self.globals()) if word not in self and self.memory.readable(word, size)]

    def segments(self, permissions: str) -> Iterator[tuple[int, bytes]]:
        """Yield the start and content of the segments with exactly these permissions, as far as they can be read."""
        for segment in (segment for segment in self.module.segments if segment.permissions == permissions):
            start, size = segment.start & -WORD, segment.end - segment.start
            if self.memory.readable(start, size):
                yield start, self.memory.read(start, size)
            else:
                for low, high, buffer, offset in self.memory.held(start, start + size):
                    yield low, buffer[offset : offset + high - low]

    def pointers_to(self, text: bytes) -> Iterator[int]:
        """Yield the address of each variable that points to a constant string."""
        for permissions in ("r--", "r-x"):
            for address in self._find(permissions, text + b"\0"):
                yield from self._find("rw-", self.memory.order.bytes_of(address))

    def _find(self, permissions: str, needle: bytes) -> Iterator[int]:
        for start, content in self.segments(permissions):
            yield from (start + match.start() for match in re.finditer(re.escape(needle), content))


def text_or_none(memory: Memory, address: int, *, inline: bool = False) -> str | None:
    """Return the short C string behind the pointer at an address (or, if `inline`, at it); None if unreadable."""
    try:
        return memory.c_string(address if inline else memory.u64(address), 128)
    except Damaged:
        return None

"""What native memory tracking keeps in libjvm's variables: counters, names and call sites, found by content.

Source: nmt/mallocTracker.hpp, mallocSiteTable.hpp, nmtCommon.cpp and mallocHeader.inline.hpp, JDK 21 to 25.
"""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.libjvm import Libjvm
from ddrshell.backends.hotspot.malloc.guards import MAX_CATEGORIES
from ddrshell.model.code import Code
from ddrshell.model.native_blocks import Amount
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, chain, remembered
from ddrshell.target.memory import WORD, Memory

COUNTER_WORDS = 8  # For each category: blocks, bytes and their peaks, then the same for its arenas.
MIN_AGREEING = 4
SITE_BUCKETS = 4099
SITE_FRAMES = 4
SITE_ENTRY_WORDS = 11  # The frames, the category, four counters, a hash and the next entry.
ABORT_MESSAGE = re.compile(rb"(?:NMT [ -~]{0,60}Block at|Not a valid malloc pointer:) 0x([0-9a-f]{16})")


class Counters(NamedTuple):
    malloc: Amount
    arenas: Amount  # Their chunks are blocks of another category.


def refused_pointer(libjvm: Libjvm) -> int | None:
    """Return the pointer that the VM aborted on, from the text of the fatal error in its static buffer."""
    for _, content in libjvm.segments("rw-"):
        if match := ABORT_MESSAGE.search(content):
            return int(match[1], 16)
    return None


def category_names(libjvm: Libjvm) -> list[str]:
    """Return the names of the categories, from a table of pairs such as ("mtJavaHeap", "Java Heap") up to "mtNone"."""
    for table in libjvm.pointers_to(b"mtJavaHeap"):
        names = []
        with suppress(Damaged):
            for entry in range(table, table + MAX_CATEGORIES * 2 * WORD, 2 * WORD):
                constant, name = (libjvm.memory.c_string(pointer, 64) for pointer in libjvm.memory.words(entry, 2))
                if not constant.startswith("mt"):
                    break
                names.append(name)
                if constant == "mtNone":
                    return names
    return []


def counters(libjvm: Libjvm, amounts: Mapping[int, Amount], categories: int) -> list[Counters]:
    """Return the VM's own totals, from the place in its data that agrees with `amounts` in the most categories."""
    memory, data = libjvm.memory, list(libjvm.segments("rw-"))
    votes = Counter(
        start + match.start() - category * COUNTER_WORDS * WORD
        for category, amount in amounts.items()
        for start, content in data
        for match in re.finditer(re.escape(memory.order.layout("QQ").pack(*amount)), content)
    )
    # The peaks can agree as often as the totals. They lie behind them, as does a copy that serves as a baseline.
    table = max(sorted(votes), key=votes.__getitem__, default=0)
    if votes[table] < MIN_AGREEING:
        return []
    rows = (memory.words(table + category * COUNTER_WORDS * WORD, COUNTER_WORDS) for category in range(categories))
    return [Counters(Amount(*row[:2]), Amount(*row[4:6])) for row in rows]


def site_stack(memory: Memory, table: int, marker: int) -> tuple[int, ...]:
    """Return the return addresses of a site, innermost first. Their sum must give the entry's hash and its bucket."""
    bucket, place = divmod(marker, 1 << 16)
    first = memory.u64(table + bucket * WORD) if bucket < SITE_BUCKETS else 0
    for number, entry in enumerate(chain(first, lambda entry: memory.u64(entry + (SITE_ENTRY_WORDS - 1) * WORD))):
        if number == place:
            frames = memory.words(entry, SITE_FRAMES)
            hashed = memory.u32(entry + (SITE_ENTRY_WORDS - 2) * WORD)
            if hashed != (sum(frames) & 0xFFFFFFFF) or hashed % SITE_BUCKETS != bucket:
                raise Damaged(f"the call stack at {entry:#x} does not match its hash", entry)
            return tuple(frame for frame in frames if frame)
    raise Damaged(f"the table of call sites at {table:#x} has no entry {marker:#x}", table)


class SiteNames:
    """Names what a block's header holds as numbers: its category and its call stack."""

    def __init__(self, problems: Problems, libjvm: Libjvm, code: Lazy[Code], detail: bool) -> None:
        self._code = code
        self._target, self._libjvm, self._detail = libjvm.target, libjvm, detail
        self.problems = problems

    @cached_property
    def _table(self) -> int | None:
        """Return the array of buckets: the VM's data points to it, and its first entry is valid."""
        memory = self._libjvm.memory
        for _, content in self._libjvm.segments("rw-"):
            for pointer in dict.fromkeys(memory.order.words(content)):
                with suppress(Damaged):
                    if pointer >> 32 and not pointer % 16 and pointer not in self._libjvm:
                        buckets = enumerate(memory.words(pointer, SITE_BUCKETS))
                        if site_stack(memory, pointer, next((number for number, entry in buckets if entry), 0) << 16):
                            return pointer
        return None

    @cached_property
    def categories(self) -> list[str]:
        """Return the categories' names, or none if neither the core nor this machine has the library's strings."""
        return category_names(self._libjvm)

    def category(self, number: int) -> str:
        return self.categories[number] if number < len(self.categories) else f"category {number}"

    @remembered
    def stack(self, marker: int) -> str | None:
        """Return the functions of a call site as one text, the innermost first."""
        if not self._detail:
            return None
        if self._table is None:
            self.problems.report("the table of call sites was not found, so blocks are named by category alone")
            return None
        with self.problems.guard("the name of a call site"):
            return " < ".join(map(self._frame, site_stack(self._libjvm.memory, self._table, marker))) or None
        return None

    def _frame(self, address: int) -> str:
        """Return a name for a return address. It is never the bare address, so that it is the same in another run."""
        if symbol := self._target.symbols.at(address - 1):
            return f"{symbol.name.partition('(')[0] or symbol.name}+{address - symbol.address:#x}"
        if module := self._target.modules.at(address):
            return f"{module.name}+{address - module.bias:#x}"
        # A compiled method is not named: another may have taken its place since.
        with suppress(Damaged):
            if (code := self._code().at(address)) and code.kind == "interpreter":
                return "interpreter"
        return "compiled code"

"""The memory areas, the clock and the events of a crash log.

Source: each collector's print_on, MetaspaceUtils::print_on and CodeCache::print_summary, JDK 6 to 25.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice

from ddrshell.backends.crash_log.identity import Identity
from ddrshell.backends.crash_log.log import EVENT, HEX, MAX_SHORT_LINE, SIZE, Log, pattern, size_of
from ddrshell.backends.text.heap_history import heap_history
from ddrshell.backends.text.prefixes import Line
from ddrshell.model.code import Area
from ddrshell.model.crash_report import Figure
from ddrshell.model.gc_history import GcHistory
from ddrshell.model.services import CRASH_LOG
from ddrshell.model.vitals import Clock, Event, MemoryArea, Vitals
from ddrshell.plumbing.errors import Unsupported

MAX_HEAP_LINES = 24
GENERATION = pattern(rf"(.{{1,40}}?) +total (?:reserved \d{{1,20}}K, committed )?{SIZE}, used {SIZE}")
EXTENT = pattern(rf"\[{HEX}, ?(?:0x\w{{1,16}}, ?)?{HEX}\)")
ZGC = rf"ZHeap +used {SIZE}, capacity {SIZE}, max capacity {SIZE}"
SHENANDOAH = rf"{SIZE} (?:max|total), (?:\w{{1,20}} soft max, )?{SIZE} committed, {SIZE} used"
CLASSES = rf" +used {SIZE}, (?:capacity \w{{1,20}}, )?committed {SIZE}, reserved {SIZE}"
CODE_HEAP = rf"Code(Heap '.{{1,40}}'|Cache): size={SIZE}b,? used={SIZE}b.*(?:\nbounds \[{HEX}, {HEX}, {HEX}\])?"
OLD_CODE_CACHE = rf"Code Cache +\[{HEX}, {HEX}, {HEX}\)"
UNLIMITED = 1 << 60  # A flag with no limit has the largest number, rounded down.


def _sizes(groups: Sequence[str]) -> list[int]:
    return [size_of(*groups[at : at + 2]) for at in range(0, len(groups) - 1, 2)]


class LogVitals(Vitals):
    kind = CRASH_LOG

    def __init__(self, log: Log, identity: Identity, flags: Mapping[str, object], stacks: MemoryArea | None) -> None:
        self._log, self._identity, self._flags, self._stacks = log, identity, flags, stacks

    def clock(self) -> Clock:
        return self._identity.clock()

    def events(self) -> Sequence[Event]:
        events = []
        for name, (first, *rest) in self._log.events:
            if start := EVENT.match(first.text):
                text = "\n".join([first.text[start.end() :], *(line.text for line in rest)])
                events.append(Event(name, float(start[1].replace(",", ".")), text))
        if not events:
            raise Unsupported("this crash log has no events")
        return sorted(events, key=lambda event: event.time or 0)

    def gc_history(self) -> GcHistory:
        history = heap_history(self.events(), self.clock())
        if not history.totals:
            raise Unsupported("this crash log lists no collection")
        return history

    def heap_area(self) -> MemoryArea:
        limit, log = self._limit("MaxHeapSize"), self._log
        if found := log.find(ZGC):
            used, committed, limit = _sizes(found[0].groups())
        elif found := log.find(SHENANDOAH):
            limit, committed, used = _sizes(found[0].groups())
        elif generations := [sizes for name, sizes, _ in self._generations if "perm" not in name]:
            committed, used = map(sum, zip(*generations, strict=True))
            limit = limit or sum(area.end - area.start for area in self._heap_areas) or None
        else:
            return MemoryArea("heap", limit=limit, option="-Xmx")
        line = found[1] if found else self._generations[0][2].number
        return MemoryArea("heap", used, committed, limit, option="-Xmx", dump_line=line)

    def class_areas(self) -> Sequence[MemoryArea]:
        areas = []
        if found := self._log.find(f"Metaspace{CLASSES}"):
            used, committed, _ = _sizes(found[0].groups())
            limit = self._limit("MaxMetaspaceSize")
            areas.append(
                MemoryArea("metaspace", used, committed, limit, option="-XX:MaxMetaspaceSize", dump_line=found[1])
            )
        if areas and (found := self._log.find(f"class space{CLASSES}")):
            used, committed, reserved = _sizes(found[0].groups())
            areas.append(
                MemoryArea(
                    "class space", used, committed, reserved, option="-XX:CompressedClassSpaceSize", dump_line=found[1]
                )
            )
        for name, (committed, used), line in self._generations:
            if "perm" in name:
                extent = _extent(line, name)
                limit = extent.end - extent.start if extent else None
                areas.append(MemoryArea("permanent generation", used, committed, limit, option="-XX:MaxPermSize"))
        if not areas:
            raise Unsupported("this crash log does not give it")
        return areas

    def code_cache(self) -> MemoryArea:
        option, lines = "-XX:ReservedCodeCacheSize", dict(self._log.find_all(CODE_HEAP))
        found = list(lines)
        heaps = [match for match in found if match[1].lower() != "cache"] or found[:1]  # JDK 23 adds their sum.
        if heaps:
            limit, used = map(sum, zip(*(_sizes(match.groups()[1:5]) for match in heaps), strict=True))
            committed = sum(int(match[7], 16) - int(match[6], 16) for match in heaps if match[6])
            is_full = self._log.find(r"compilation: disabled \(not enough") is not None
            return MemoryArea(
                "code cache",
                used,
                committed or None,
                limit,
                option=option,
                exhausted=is_full,
                dump_line=lines[heaps[0]],
            )
        if old := self._log.find(OLD_CODE_CACHE):
            start, high, end = (int(digits, 16) for digits in old[0].groups())
            return MemoryArea("code cache", None, high - start, end - start, option=option)
        raise Unsupported("this crash log does not give it")

    def stack_area(self) -> MemoryArea:
        if self._stacks is None:
            raise Unsupported("this crash log does not give it")
        return self._stacks

    def extents(self) -> list[Area]:
        """Return where the Java heap and the code cache lie."""
        code = [match.groups()[5:] for match, _ in self._log.find_all(CODE_HEAP) if match[6]]
        code += [match.groups() for match, _ in self._log.find_all(OLD_CODE_CACHE)]
        return [*self._heap_areas, *(Area(int(start, 16), int(end, 16), "code cache") for start, _, end in code)]

    def low_heap(self) -> Figure | None:
        """Return where the heap starts, if compressed oops have no base."""
        found = self._log.find(rf"heap address: {HEX}, .{{1,40}}(?:Compressed Oops mode: (?:32-bit|Zero)|zero based)")
        return Figure(int(found[0][1], 16), found[1]) if found else None

    @cached_property
    def _generations(self) -> list[tuple[str, list[int], Line]]:
        """Return the name of each generation, its committed and used bytes, and its line."""
        lines = islice(self._log.after(r"Heap:?\n"), MAX_HEAP_LINES)
        matches = ((GENERATION.match(line.text[:MAX_SHORT_LINE]), line) for line in lines)
        named: dict[str, tuple[list[int], Line]] = {}
        for match, line in matches:
            if match:
                named.setdefault(match[1].lower(), (_sizes(match.groups()[1:]), line))
        return [(name, sizes, line) for name, (sizes, line) in named.items()]

    @cached_property
    def _heap_areas(self) -> list[Area]:
        if found := self._log.find(rf"heap address: {HEX}, size: {SIZE}"):
            start = int(found[0][1], 16)
            return [Area(start, start + size_of(found[0][2], found[0][3]), "Java heap")]
        extents = (_extent(line, "Java heap") for name, _, line in self._generations if "perm" not in name)
        return list(filter(None, extents))

    def _limit(self, flag: str) -> int | None:
        value = self._flags.get(flag)
        return value if isinstance(value, int) and 0 < value < UNLIMITED else None


def _extent(line: Line, use: str) -> Area | None:
    match = EXTENT.search(line.text[:MAX_SHORT_LINE])
    return Area(int(match[1], 16), int(match[2], 16), use) if match else None

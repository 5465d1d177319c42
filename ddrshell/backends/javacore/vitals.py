"""A javacore's figures of the heap, the VM's segments and native memory, and the collector's history."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from ddrshell.backends.javacore.environment import Environment
from ddrshell.backends.javacore.file import Entry, Sections
from ddrshell.backends.javacore.gc_history import DAY, gc_history
from ddrshell.backends.javacore.incident import REASONS, event_name
from ddrshell.backends.javacore.threads import JavacoreThreads
from ddrshell.model.gc_history import GcHistory
from ddrshell.model.native_blocks import Amount, Category
from ddrshell.model.services import JAVACORE
from ddrshell.model.threads import JavaThread
from ddrshell.model.vitals import Clock, Event, MemoryArea, Usage, Vitals
from ddrshell.plumbing.errors import Unsupported

CATEGORY = re.compile(r": ([\d,]{1,26}) bytes / (\d{1,20}) allocation")
DECIMAL = re.compile(r": ++(\d{1,20}) \(")
HEXADECIMAL = re.compile(r": ++([0-9A-Fa-f]{1,16})$")  # as Java 6 gives the heap
SEGMENT = re.compile(r"\s++".join([r"(?:0x)?([0-9A-Fa-f]{1,16})"] * 6) + "$")
TRACED = re.compile(r"(\d\d):(\d\d):(\d\d):(\d{1,9}) GMT \S++ - [ *<>]*+(.*)")
REFUSED = re.compile(r"returning NULL! (\d{1,20}) bytes requested")
TOTALS = {"TOTAL": "committed", "ALLOC": "committed", "INUSE": "used", "FREE": "free", "LIMIT": "limit"}
HEAP = "Object Memory"
CLASSES = "Class Memory"
ALLOCATED = 0x40  # MEMORY_TYPE_ALLOCATED in oti/j9nonbuilder.h
OTHER_AREAS = {"JIT Data Cache": "JIT data cache", "Internal Memory": "internal segments"}
LOGS = {"3STHSTTYPE": "GC history", "3XEHSTTYPE": "current thread"}
MEGABYTE = 1 << 20
FULL = 0.97  # of the code cache's limit, as for HotSpot. The JIT stops while each cache still has a gap.
RECENT = 30  # entries of the collector's history, which is about one failed allocation


class JavacoreVitals(Vitals):
    kind = JAVACORE

    def __init__(self, sections: Sections, environment: Environment, threads: JavacoreThreads) -> None:
        self._sections, self._environment, self._threads = sections, environment, threads

    def heap_area(self) -> MemoryArea:
        heap = self._area(HEAP, "heap")
        limit = self._environment.size_option("-Xmx", "-XX:MaxHeapSize")
        if limit is None and (reserved := self._category("Java Heap")):
            limit = max(reserved[0].bytes // MEGABYTE * MEGABYTE, heap.committed or 0)  # It has some pages more.
        return heap._replace(limit=limit, option="-Xmx")

    def class_memory(self) -> Mapping[int, Usage]:
        raise Unsupported("a javacore does not tell which loader's classes take the memory")

    def class_areas(self) -> Sequence[MemoryArea]:
        return [self._area(CLASSES, "metaspace")]

    def code_cache(self) -> MemoryArea:
        area = self._area("JIT Code Cache", "code cache")
        if not self._sections.tagged("1STSEGINUSE"):  # Java 6 shows each cache as full.
            area = area._replace(used=None)
        return area._replace(option="-Xcodecachetotal", exhausted=(area.fill or 0) >= FULL)

    def shared_cache_areas(self) -> Sequence[MemoryArea]:
        """Return the top layer, whose figures come first. Where there is no soft limit, that is the cache's size."""
        percent = self._sections.search("2SCLTEXTCPF", r"is (\d{1,3})% (soft )?full")
        size, soft, free = (self._sections.search(f"2SCLTEXT{tag}", r"= (\d{1,20})$") for tag in ("CSZ", "SMB", "FRB"))
        if not (percent and size):
            return ()
        limit = int((soft or size)[0][1])
        used, is_full = limit - int(free[0][1]) if free else None, int(percent[0][1]) >= 100
        return [MemoryArea("shared class cache", used, None, limit, None, "-Xscmx", is_full, dump_line=percent[1])]

    def other_areas(self) -> Sequence[MemoryArea]:
        return [self._area(title, name) for title, name in OTHER_AREAS.items() if title in self._areas]

    def direct_area(self) -> MemoryArea:
        """Return the native memory of direct buffers. The VM leaves out a category that is empty."""
        self._require_categories()
        amount, line = self._category("Direct Byte Buffers") or (Amount(), None)
        option = "-XX:MaxDirectMemorySize"
        limit = self._environment.size_option(option)
        return MemoryArea("direct buffers", amount.bytes, amount.bytes, limit, amount.blocks, option, dump_line=line)

    def stack_area(self) -> MemoryArea | None:
        stacks = [each for name in ("Java Stack", "Native Stack") if (each := self._category(name))]
        if not stacks:
            return None
        size, count = sum(amount.bytes for amount, _ in stacks), len(self._threads.platform())
        return MemoryArea("thread stacks", None, size, None, count, dump_line=stacks[-1][1])

    def clock(self) -> Clock:
        return self._environment.clock()

    def events(self) -> Sequence[Event]:
        """Return each log, the oldest first. An entry has only a time of day, which fixes an uptime of under a day."""
        started, uptime, *_ = self.clock()
        origin = started.timestamp() if started and started.tzinfo and uptime is not None and uptime < DAY else None
        events = []
        # Only the last rows show by default: after a failure the thread's own trace, and otherwise the collections.
        has_failed = event_name(self._sections) in REASONS
        for tag, log in LOGS.items() if has_failed else reversed(LOGS.items()):
            for entry in reversed(self._sections.tagged(tag)):
                traced = TRACED.match(entry.text)
                if traced is None:
                    events.append(Event(log, None, entry.text))
                elif origin is None:
                    events.append(Event(log, None, f"{':'.join(traced.groups()[:3])}.{traced[4][:3]} GMT {traced[5]}"))
                else:
                    of_day = int(traced[1]) * 3600 + int(traced[2]) * 60 + float(f"{traced[3]}.{traced[4]}")
                    events.append(Event(log, round((of_day - origin + 1) % DAY - 1, 3), traced[5]))
        return events

    def gc_history(self) -> GcHistory:
        history = gc_history((entry.text for entry in reversed(self._sections.tagged("3STHSTTYPE"))), self.clock())
        if not history.recent:
            raise Unsupported("the GC history of this javacore has no whole collection")
        return history

    def refused_allocation(self, thread: JavaThread) -> int | None:
        refusals = (REFUSED.search(entry.text) for entry in self._sections.tagged("3STHSTTYPE")[:RECENT])
        return next((int(refusal[1]) for refusal in refusals if refusal), None)

    def categories(self) -> Category:
        """Return the tree. A tag's digit is the depth, and each line gives the total of all below it."""
        self._require_categories()
        levels: list[list[Category]] = [[] for _ in range(11)]
        for entry, name, total in reversed(self._categories):
            depth = int(entry.tag[0])
            children, levels[depth + 1] = levels[depth + 1][::-1], []
            if name != "Other":
                levels[depth].append(Category(name, total.minus(Category(name, Amount(), children).total), children))
        roots = [root for level in levels for root in reversed(level)]
        return roots[0] if len(roots) == 1 else Category("All", Amount(), roots)

    def _require_categories(self) -> None:
        if not self._categories:
            raise Unsupported("this javacore has no NATIVEMEMINFO section, which came with IBM Java 6.0.1")
        if self._sections.unfinished == "ME":
            raise Unsupported("the javacore is cut off in its NATIVEMEMINFO section")

    @cached_property
    def _categories(self) -> list[tuple[Entry, str, Amount]]:
        matches = ((entry, CATEGORY.search(entry.text)) for entry in self._sections.section("ME"))
        return [
            (
                entry,
                entry.text[: match.start()].lstrip("|+- "),
                Amount(int(match[2]), int("0" + match[1].replace(",", ""))),
            )
            for entry, match in matches
            if match
        ]

    def _category(self, name: str) -> tuple[Amount, int] | None:
        return next(((amount, entry.line) for entry, label, amount in self._categories if label == name), None)

    def _area(self, title: str, name: str) -> MemoryArea:
        figures = self._areas.get(title, {})
        if "committed" not in figures:
            raise Unsupported("this javacore lacks the figures of its MEMINFO section")
        used = figures.get("used")
        if "free" in figures and used is None:
            used = max(figures["committed"] - figures["free"], 0)
        return MemoryArea(name, used, figures["committed"], figures.get("limit"), dump_line=figures["line"])

    @cached_property
    def _areas(self) -> dict[str, dict[str, int]]:
        """Return the figures of each kind of segment: the VM's totals, or else the sums of its segments."""
        sums: dict[str, dict[str, int]] = {}
        totals: dict[str, dict[str, int]] = {}
        title = HEAP
        for entry in self._sections.section("ST"):
            if entry.tag == "1STSEGTYPE":
                title = entry.text
            elif entry.tag == "1STSEGMENT" and (segment := SEGMENT.match(entry.text)):
                _, start, allocated, _, kind, size = (int(digits, 16) for digits in segment.groups())
                if title == CLASSES and not kind & ALLOCATED:
                    continue
                figures = sums.setdefault(title, {"used": 0, "committed": 0, "line": entry.line})
                figures["used"] += max(allocated - start, 0)
                figures["committed"] += size
            else:
                for label, value in _totals(entry):
                    totals.setdefault(HEAP if "HEAP" in entry.tag else title, {"line": entry.line})[label] = value
        if self._sections.unfinished == "ST":
            sums.pop(title, None)
        if CLASSES in sums:  # The VM's total includes the shared class cache, which is a mapped file.
            sums[CLASSES]["line"] = totals.pop(CLASSES, sums[CLASSES])["line"]
        return sums | totals


def _totals(entry: Entry) -> Iterator[tuple[str, int]]:
    label = TOTALS.get(entry.tag.removeprefix("1STHEAP").removeprefix("1STSEG"))
    if label and (decimal := DECIMAL.search(entry.text)):
        yield label, int(decimal[1])
    elif label and entry.text.startswith("Bytes of") and (hexadecimal := HEXADECIMAL.search(entry.text)):
        yield label, int(hexadecimal[1], 16)

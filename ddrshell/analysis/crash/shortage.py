"""Which limit made an allocation of native memory fail, from the figures that the VM wrote down just after it."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from ddrshell.model.crash_report import Figure, Resources
from ddrshell.plumbing.text import size_text

Limit = Literal[
    "MallocLimit", "ulimit -v", "mappings", "threads", "machine", "commit limit", "container", "32 bits", "low heap"
]

# The figures are read a moment after the failure, and malloc takes address space in pieces of up to this size.
SLACK = 128 << 20
RESERVE = 0.02  # of the machine's memory, which a kernel keeps for itself
NEARLY = 0.98  # of a limit on a count
USUAL_MAPPING_LIMIT = 65530  # Linux's default for vm.max_map_count
SMALLEST_ADDRESS_SPACE = 2 << 30  # that a system gives to a process of 32 bits
LOW_MEMORY = 32 << 30  # Compressed oops with no base reach this far.
FIRST_THREADS = 3  # With fewer, it was the first thread that the VM itself tried to start.
BRK_SYSTEMS = ("solaris", "aix")  # Their malloc grows only by brk, where glibc's goes on with mmap.


class Reading(NamedTuple):
    value: int
    unit: str
    what: str
    dump_line: int | None


class Shortage(NamedTuple):
    limit: Limit | None  # None if the figures do not decide
    is_certain: bool = False  # The figures show the limit reached. Otherwise they only leave no other.
    readings: Sequence[Reading] = ()
    untold: Sequence[str] = ()  # the limits that cannot be ruled out
    share: float | None = None  # of the machine's memory, that this process had
    requested: int | None = None  # bytes


def shortage_of(figures: Resources, message: str) -> Shortage:
    """Return the limit that was reached. `message` is the VM's, which tells what kind of request failed."""
    request = _Request(figures, message)
    reached = next(request.reached(), None)
    asked = _readings((figures.requested, "byte", "was asked for"))
    size = figures.requested.value if figures.requested else None
    if reached:
        return reached._replace(readings=[*asked, *reached.readings], requested=size)
    known = [*request.machine(), *request.commit(), *request.container(), *request.address_space(), *request.counts()]
    return Shortage(None, readings=[*asked, *dict.fromkeys(known)], untold=list(request.untold()), requested=size)


def _readings(*rows: tuple[Figure | None, str, str]) -> list[Reading]:
    return [Reading(figure.value, unit, what, figure.dump_line) for figure, unit, what in rows if figure]


def _is_near(count: Figure | None, limit: Figure | None) -> bool:
    return count is not None and limit is not None and count.value >= NEARLY * limit.value - 1


class _Request:
    def __init__(self, figures: Resources, message: str) -> None:
        self._figures, self._message = figures, message
        self._size = figures.requested.value if figures.requested else 0
        self._is_thread = "thread" in message.lower() and not figures.requested
        self._is_malloc = message.startswith("malloc")
        self._is_mprotect = message.startswith("mprotect")

    def reached(self) -> Iterator[Shortage]:
        """Yield the limits that explain the failure. One that refuses exactly comes before one that is only near."""
        have = self._figures
        if have.malloc_limit_line and self._is_malloc:
            yield Shortage("MallocLimit", False, [Reading(1, "limit", "is set on malloc", have.malloc_limit_line)])
        if self._exceeds(have.virtual, have.address_limit):
            yield Shortage("ulimit -v", True, self.address_space())
        if _is_near(have.mappings, have.mapping_limit):
            yield Shortage("mappings", True, self._mappings())
        if have.mappings and not have.mapping_limit and 0 <= abs(have.mappings.value - USUAL_MAPPING_LIMIT) < 100:
            yield Shortage("mappings", False, self._mappings())
        limits = (have.task_limit, have.user_thread_limit, have.system_thread_limit)
        if self._is_thread and (_is_near(have.tasks, limits[0]) or any(_is_near(have.threads, x) for x in limits)):
            yield Shortage("threads", True, self._threads())
        if not self._is_mprotect:
            yield from self._memory_reached()
        yield from self._addresses_reached()

    def _memory_reached(self) -> Iterator[Shortage]:
        have = self._figures
        if have.system == "windows":  # It refuses only at its commit limit, however little memory is free.
            if self._exceeds(have.committed, have.commit_limit, RESERVE):
                yield Shortage("commit limit", True, [*self.commit(), *self.machine()], share=self._share())
            return
        if self._machine_has_room() is False or "swap space to map" in self._message:
            counts_cache = have.system != "linux" or have.committed is not None  # Only /proc/meminfo tells of that.
            yield Shortage("machine", counts_cache, self.machine(), share=self._share())
        # Linux keeps to its commit limit only under vm.overcommit_memory=2. A sum above it shows another mode.
        used, limit = have.committed, have.commit_limit
        if used and limit and used.value <= limit.value and self._exceeds(used, limit, RESERVE):
            yield Shortage("commit limit", False, [*self.commit(), *self.machine()], share=self._share())
        # A container's use includes its file cache, and at its limit the kernel more often kills than refuses.
        if self._exceeds(have.container_used, have.container_limit, RESERVE, slack=0):
            yield Shortage("container", False, [*self.container(), *self.machine()])

    def _addresses_reached(self) -> Iterator[Shortage]:
        have = self._figures
        has_room = self._machine_has_room()
        if have.bits and have.bits.value == 32:
            size = have.virtual or have.footprint
            is_large = size is not None and size.value + self._size >= SMALLEST_ADDRESS_SPACE // 2
            if is_large or (has_room and size is None and not (self._is_thread and have.system != "windows")):
                width = Reading(32, "bit", "is the width of its addresses", have.bits.dump_line)
                yield Shortage("32 bits", False, [width, *self.address_space(), *self.commit(), *self.machine()])
        elif self._is_malloc and have.low_heap and have.low_heap.value < LOW_MEMORY:
            room = _readings((have.low_heap, "byte", "of addresses lie below the Java heap"))
            if have.break_end and 0 <= have.low_heap.value - have.break_end.value < self._size + SLACK:
                room += _readings((have.break_end, "byte", "is where the C heap ends"))
                yield Shortage("low heap", False, [*room, *self.machine()])
            elif have.system in BRK_SYSTEMS and has_room:
                yield Shortage("low heap", False, [*room, *self.machine()], ["the swap space that can be reserved"])

    def untold(self) -> Iterator[str]:
        """Yield the limits that the figures neither show reached nor rule out."""
        have, is_linux = self._figures, self._figures.system in ("linux", None)
        if self._machine_has_room() is None:
            yield "the machine's memory and swap"
        elif have.system != "windows" and not have.commit_limit:
            yield "the commit limit" if is_linux else "the swap space that can be reserved"
        if have.bits and have.bits.value == 32:
            yield "the address space of 32 bits"
        if self._is_malloc and have.system in BRK_SYSTEMS and not have.low_heap:
            yield "the address space below the Java heap"
        if have.address_limit and not have.virtual:
            yield f"ulimit -v, which is {size_text(have.address_limit.value)}"
        if self._is_thread and have.system != "windows":
            if not have.has_no_user_thread_limit:
                yield "ulimit -u, which counts the threads of all the user's processes"
            if is_linux and have.threads and have.threads.value < FIRST_THREADS:
                yield "a seccomp filter that refuses clone3, as old container runtimes have"
            if is_linux and not have.tasks:
                yield "the container's or the service's limit on tasks"
        if is_linux and not have.mappings:
            yield "the number of mappings"
        if have.system == "windows":
            yield "a job's limit on memory"
        yield "a peak in another process that had passed when the figures were read"

    def _exceeds(self, used: Figure | None, limit: Figure | None, reserve: float = 0, slack: int = SLACK) -> bool:
        if used is None or limit is None:
            return False
        return used.value + self._size + max(slack, reserve * limit.value) >= limit.value

    def _machine_has_room(self) -> bool | None:
        have = self._figures
        if have.system == "windows":
            if have.committed and have.commit_limit:
                return not self._exceeds(have.committed, have.commit_limit, RESERVE)
            return None
        if not (have.available and have.physical):
            return None
        free = have.available.value + (have.free_swap.value if have.free_swap else 0)
        if free >= self._size + max(SLACK, RESERVE * have.physical.value):
            return True
        return False if have.free_swap and have.system != "bsd" else None  # macOS adds swap as it needs it.

    def _share(self) -> float | None:
        have = self._figures
        whole = have.commit_limit if have.system == "windows" else have.physical
        return have.footprint.value / whole.value if have.footprint and whole and whole.value else None

    def machine(self) -> list[Reading]:
        have = self._figures
        how = "committed by" if have.system == "windows" else "resident in"
        return _readings(
            (have.physical, "byte", "is the machine's memory"),
            (have.available, "byte", "of that was free"),
            (have.free_swap, "byte", "of swap was free"),
            (have.footprint, "byte", f"was {how} this process"),
        )

    def commit(self) -> list[Reading]:
        have = self._figures
        if not (have.committed and have.commit_limit):
            return []
        left = have.committed._replace(value=have.commit_limit.value - have.committed.value)
        rest = (
            (left, "byte", "of that limit was left") if left.value >= 0 else (have.committed, "byte", "was committed")
        )
        return _readings((have.commit_limit, "byte", "is the machine's commit limit"), rest)

    def container(self) -> list[Reading]:
        have = self._figures
        used = have.container_used if have.container_limit else None
        return _readings(
            (have.container_limit, "byte", "is the container's limit"),
            (used, "byte", "was in use in the container, with its file cache"),
        )

    def address_space(self) -> list[Reading]:
        have = self._figures
        return _readings((have.address_limit, "byte", "is ulimit -v"), (have.virtual, "byte", "was mapped"))

    def counts(self) -> list[Reading]:
        return self._threads() if self._is_thread else self._mappings()

    def _mappings(self) -> list[Reading]:
        have = self._figures
        limit = have.mapping_limit if have.mappings else None
        return _readings(
            (have.mappings, "mapping", "in the process"),
            (limit, "mapping", "is vm.max_map_count"),
            (have.threads, "thread", "in the process"),
        )

    def _threads(self) -> list[Reading]:
        have = self._figures
        return _readings(
            (have.threads, "thread", "in the process"),
            (have.tasks, "task", "in the container"),
            (have.task_limit, "task", "is the container's limit"),
            (have.user_thread_limit, "thread", "is ulimit -u"),
            (have.system_thread_limit, "thread", "is kernel.threads-max"),
        )

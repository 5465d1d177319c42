"""`session.locks`: who holds what, and who waits for what."""

from collections.abc import Callable, Iterator, Sequence

from ddrshell.analysis.locks.admission import Admission, admissions
from ddrshell.analysis.locks.edges import wait_graph
from ddrshell.analysis.locks.inference import dependencies_of
from ddrshell.analysis.locks.ownership import Awaited, Hold, Locking, Monitor, Synchronizers
from ddrshell.analysis.locks.pools import Pools
from ddrshell.analysis.locks.wait_graph import WaitGraph
from ddrshell.model.locks import MonitorRecord, Mutex, WorldStop
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import FrameLock, JavaThread
from ddrshell.plumbing.problems import remembered


class SessionLocks:
    """Internal, and may change: can_take, entered, inflated, monitor, monitor_records, mutexes, omissions, problems,
    require_waits, wanted, why_no_frames, world_stop.
    """

    def __init__(self, locking: Locking, pools: Pools, live_locks: Callable[[], list[int]]) -> None:
        self._locking, self._vm, self._live_locks = locking, locking.vm, live_locks
        self.problems, self._dependencies = locking.problems, dependencies_of(locking, pools)

    def held_by(self, thread: JavaThread, search_heap: bool = False) -> list[Hold]:
        """Return its locks. Without `search_heap`, a java.util.concurrent lock counts only if a thread parks on it."""
        return self._locking.holds(thread, self._all_held() if search_heap else None)

    def awaited_by(self, thread: JavaThread) -> Awaited | None:
        wait = self._locking.wait_of(thread)
        return self._locking.awaited(wait) if wait else None

    def needed_by(self, thread: JavaThread) -> Awaited | None:
        """Return the class, thread, future or carrier that it waits for, or None if it waits for none of these."""
        return self._dependencies.of(thread)

    def graph(self) -> WaitGraph:
        """Return a new wait graph, in which the caller may `release` threads."""
        self.require_waits()
        return wait_graph(self._locking, self._dependencies)

    def monitor(self, lock: JavaObject) -> Monitor:
        if objects := self._vm.get(Service.OBJECTS):
            lock.require_of(objects)
        return self._locking.monitor(lock.address)

    def wanted(self) -> list[JavaObject]:
        """Return the objects whose monitor a thread is blocked on, or waits in."""
        self._vm.require(Service.MONITORS)
        return list(map(self._locking.wrap, self._locking.awaited_by("blocked", "waiting")))

    def inflated(self) -> list[JavaObject]:
        return list(map(self._locking.wrap, self._vm.locks.inflated()))

    def entered(self, lock: FrameLock) -> JavaObject | None:
        """Return the object whose monitor a frame entered, or None if the compiler removed it."""
        return self._locking.wrap(lock.object) if lock.object else None

    def can_take(self, thread: JavaThread, lock: JavaObject) -> Iterator[Admission]:
        """Yield, for each way to take the lock, whether the thread could without waiting."""
        return admissions(self._locking, lock, thread)

    def require_waits(self) -> None:
        """Raise Unsupported if the dump shows neither monitors nor the objects that threads park on."""
        if not self._vm.has(Service.OBJECTS):
            self._vm.require(Service.MONITORS)

    def why_no_frames(self, thread: JavaThread) -> str | None:
        return self._vm.threads.why_no_frames(thread)

    def omissions(self) -> Sequence[str]:
        """Return sentences on what the dump's writer left out of its threads and their locks."""
        return self._vm.threads.omissions

    def mutexes(self) -> Sequence[Mutex]:
        """Return the VM's own locks."""
        return self._vm.locks.mutexes()

    def world_stop(self) -> WorldStop | None:
        """Return the safepoint or exclusive VM access that is requested or held, if the dump shows one."""
        return self._locking.monitors.world_stop() if self._locking.monitors else None

    def monitor_records(self, thread: JavaThread) -> Sequence[MonitorRecord]:
        """Return OpenJ9's raw records of what the thread entered."""
        return self._vm.locks.records(thread)

    @remembered
    def _all_held(self) -> Synchronizers:
        return self._locking.held(self._live_locks())

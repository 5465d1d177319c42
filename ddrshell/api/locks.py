"""`session.locks`: who holds what, and who waits for what."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from ddrshell.analysis.locks.admission import Admission, admissions
from ddrshell.analysis.locks.dependencies import Dependencies
from ddrshell.analysis.locks.ownership import Awaited, Hold, Locking, Monitor
from ddrshell.analysis.locks.pools import Pools
from ddrshell.analysis.locks.wait_graph import WaitGraph
from ddrshell.javalib.synchronizers import Synchronizer
from ddrshell.model.locks import MonitorRecord, Mutex, WorldStop
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.errors import Unsupported
from ddrshell.plumbing.problems import remembered


class Locks:
    def __init__(self, locking: Locking, pools: Pools, live_locks: Callable[[], list[int]]) -> None:
        self._locking, self._vm, self._live_locks = locking, locking.vm, live_locks
        self.problems, self._dependencies = locking.problems, Dependencies(locking, pools)

    @property
    def unrecorded(self) -> str | None:
        """Why nothing is known of monitors; None if they are."""
        return self._vm.locks.unrecorded

    def held_by(self, thread: JavaThread, search_heap: bool = False) -> list[Hold]:
        """Without `search_heap`, a java.util.concurrent lock counts only if some thread is parked on it."""
        return self._locking.holds(thread, self._all_held() if search_heap else None)

    def awaited_by(self, thread: JavaThread) -> Awaited | None:
        wait = self._locking.wait_of(thread)
        return self._locking.awaited(wait) if wait else None

    def needed_by(self, thread: JavaThread) -> Awaited | None:
        """The class, thread, future or carrier that it waits for; None if it waits for a lock, or for nothing known."""
        return self._dependencies.of(thread)

    def graph(self) -> WaitGraph:
        """A new one, which the caller may `release` threads in."""
        return WaitGraph(self._locking, self._dependencies)

    def monitor(self, found: JavaObject) -> Monitor:
        found.require_of(self._vm.objects)
        return self._locking.monitor(found.address)

    def wanted(self) -> list[JavaObject]:
        """The objects whose monitor a thread is blocked on, or waits in."""
        if self.unrecorded:
            raise Unsupported(self.unrecorded)
        waiters = self._locking.waiters().items()
        addresses = (at for at, waits in waiters if any(wait.relation != "parked" for _, wait in waits))
        return [JavaObject(self._vm.objects, address) for address in addresses]

    def inflated(self) -> list[JavaObject]:
        return [JavaObject(self._vm.objects, address) for address in self._vm.locks.inflated()]

    def can_take(self, thread: JavaThread, lock: JavaObject) -> Iterator[Admission]:
        """One answer for each way to take the lock."""
        return admissions(self._locking, lock, thread)

    def mutexes(self) -> Sequence[Mutex]:
        """The VM's own locks."""
        return self._vm.locks.mutexes()

    def world_stop(self) -> WorldStop | None:
        return self._vm.locks.world_stop()

    def monitor_records(self, thread: JavaThread) -> Sequence[MonitorRecord]:
        """OpenJ9's raw records of what the thread entered."""
        return self._vm.locks.records(thread)

    @remembered
    def _all_held(self) -> Mapping[int, Sequence[Synchronizer]]:
        return self._locking.held(self._live_locks())

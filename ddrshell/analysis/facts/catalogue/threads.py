"""Facts on what the threads do, and what they wait for."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ddrshell.analysis.facts.catalogue.base import DumpFacts, fact, fact_about, sample_size
from ddrshell.analysis.facts.data import Data
from ddrshell.analysis.facts.exit import HeldExit, held_exit
from ddrshell.analysis.facts.loans import Loans, Unreturned
from ddrshell.analysis.facts.pacing import paced_threads
from ddrshell.analysis.facts.reach import Reach
from ddrshell.analysis.facts.signals import Signals, Unsignalled
from ddrshell.analysis.facts.stalls import Stall, Stalls
from ddrshell.analysis.facts.threads import Stacks, ThreadFamily, Work, survey_work, thread_families
from ddrshell.analysis.facts.waits import FullQueue, Waits, socket_readers
from ddrshell.analysis.locks.dependencies import UNNAMED_CLASS
from ddrshell.analysis.locks.wait_graph import Cycle, Queue, Starvation, WaitGraph
from ddrshell.javalib.collections.sampling import sampled
from ddrshell.javalib.executors import Executor
from ddrshell.javalib.frames import is_library
from ddrshell.javalib.frameworks.pools import awaited_pool
from ddrshell.javalib.frameworks.requests import http_request, jdbc_call
from ddrshell.model.locks import WorldStop
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import Frame, JavaThread

LONG_QUEUE = 5  # threads that want one lock
SAMPLED_THREADS = 30  # whose requests are read
CONTENDED = re.compile(r"java\.util\.concurrent\.(Semaphore\$|locks\.\w+Lock)")  # what a thread parks on


class Borrowing(NamedTuple):
    """The connection pool that a thread waits for."""

    name: Data
    in_use: int
    maximum: int
    borrowers: Sequence[JavaThread]


class Requests(NamedTuple):
    """What some threads do for their clients."""

    urls: Mapping[Data, int]
    statements: Mapping[Data, int]
    sample: int | None = None  # the number of threads that were read, if that is not all


class ThreadFacts(DumpFacts):
    @fact
    def stacks(self) -> Stacks:
        """Return each stack with the threads that have it. Virtual threads often share one, which is unwound once."""
        threads = self._vm(Service.THREADS).threads
        return [(threads.frames(group[0]), group) for group in threads.known_alike(threads.all())]

    @fact
    def frames(self) -> Mapping[JavaThread, Sequence[Frame]]:
        return {thread: frames for frames, threads in self.stacks for thread in threads}

    def own_frames(self, thread: JavaThread) -> list[Frame]:
        """Return a thread's frames that are not the library's, innermost first."""
        return [frame for frame in self.frames[thread] if not is_library(frame)]

    @fact
    def wait_graph(self) -> WaitGraph:
        self._vm(Service.THREADS)
        return self._graph()

    @fact
    def deadlocks(self) -> Sequence[Cycle | Starvation]:
        return self.wait_graph.deadlocks()

    @property
    def notable_queues(self) -> Sequence[Queue]:
        """Return the locks that many threads want, or whose owner has ended."""
        locks = (queue for queue in self.wait_graph.queues if queue.wait.what in ("lock", "turn", "class"))
        return [queue for queue in locks if queue.wait.lost_owner or len(queue.threads) >= LONG_QUEUE]

    @fact_about
    def lock_class(self, lock: JavaObject) -> str:
        """Return the name of a lock's class; or for a Class object, that of the class that it stands for."""
        if not lock.address and lock.class_name == UNNAMED_CLASS:
            return ""
        mirrored = lock.mirrored_class if self.has(Service.OBJECTS) else None
        return mirrored.name if mirrored else lock.class_name.removeprefix("class ")

    @fact
    def pools(self) -> Sequence[Executor]:
        self._vm(Service.THREADS)
        return self._dump.executors()

    @fact
    def pool_of(self) -> Mapping[JavaThread, Executor]:
        """Return the pool of each thread that is known to work for one."""
        return {worker: pool for pool in self.pools for worker in pool.workers}

    def with_pools(self, threads: Sequence[JavaThread]) -> list[JavaThread | Executor]:
        """Return these threads, and the pools that they work for."""
        return [*threads, *filter(None, map(self.pool_of.get, threads))]

    @fact
    def work(self) -> Work:
        doomed = {thread for deadlock in self.deadlocks for thread in [*deadlock.threads, *deadlock.stuck]}
        doomed.update(thread for queue in self.wait_graph.abandoned() for thread in queue.threads)
        clients = self._reach.clients(socket_readers(self.stacks))
        return survey_work(self.stacks, self.pool_of, self.wait_graph.wanted, doomed, clients)

    @fact
    def _reach(self) -> Reach:
        return Reach(self._dump, self.frames, self.has(Service.OBJECTS) and self.has(Service.FRAME_SLOTS))

    @fact
    def _waits(self) -> Waits:
        return Waits(self.stacks, self.work, self.wait_graph, self.pool_of, self._reach)

    def entry(self, thread: JavaThread) -> Frame | None:
        """Return the frame that called the library in which a thread waits; None if it waits in the program's own."""
        return self._waits.entry(thread)

    @fact
    def stalls(self) -> Sequence[Stall]:
        return Stalls(self._waits, self._signals).stalls()

    @fact
    def _signals(self) -> Signals:
        return Signals(self._waits)

    @fact
    def unsignalled(self) -> Sequence[Unsignalled]:
        """Return the waits that nobody is left to end."""
        return self._signals.unsignalled()

    @fact
    def paced(self) -> Collection[JavaThread]:
        return paced_threads(self._waits)

    @fact
    def full_queues(self) -> Sequence[FullQueue]:
        return self._waits.full_queues()

    @fact
    def unreturned(self) -> Sequence[Unreturned]:
        """Return what nobody will give back. A connection pool that has room lacks connections for another reason."""
        in_cycles = {thread for each in self.unsignalled if each.enders for thread in (*each.threads, *each.enders)}
        lost = (each for each in Loans(self._waits).unreturned() if in_cycles.isdisjoint(each.threads))
        found = ((each, self.borrowing(each.threads[0])) for each in lost)
        return [
            each._replace(holders=pool.borrowers) if pool else each
            for each, pool in found
            if not pool or (pool.in_use >= pool.maximum and set(pool.borrowers) <= set(each.threads))
        ]

    @fact
    def held_exit(self) -> HeldExit | None:
        return held_exit(self._waits)

    @fact_about
    def callers(self, thread: JavaThread) -> Sequence[str]:
        """Return the program's classes on a thread's stack: the innermost few, and the first of each other package."""
        return self._waits.callers(thread)

    def work_share(self, threads: Collection[JavaThread]) -> float:
        """Return these threads as a share of all that have work, themselves included."""
        members, working = set(threads), self.work.working
        return len(members) / (len(working) + len(members - working))

    @fact
    def thread_families(self) -> Sequence[ThreadFamily]:
        return thread_families((thread for thread in self.frames if not thread.virtual), self.pool_of)

    @fact_about
    def thread_class(self, thread: JavaThread) -> str | None:
        """Return the class of a thread's object, or None if it has no object."""
        if not self.has(Service.OBJECTS):
            return "java.lang.Thread" if self.frames[thread] and not thread.omits_frames else None
        return JavaObject(self._dump.vm.objects, thread.object).class_name if thread.object else None

    @fact
    def world_stop(self) -> WorldStop | None:
        """Return the safepoint or exclusive VM access that threads have yet to stop for."""
        stop = self._dump.vm.require(Service.MONITORS).world_stop()
        return stop._replace(requester=None, reason=None) if stop and not stop.reached and stop.unanswered else None

    @fact_about
    def requests(self, *threads: JavaThread) -> Requests:
        asked = sampled(threads, SAMPLED_THREADS)[0] if self.has(Service.OBJECTS) else []
        urls, statements = (
            Counter(Data(text) for thread in asked if (text := read(self._dump, thread)))
            for read in (http_request, jdbc_call)
        )
        return Requests(dict(urls.most_common()), dict(statements.most_common()), sample_size(asked, threads))

    @fact_about
    def borrowing(self, thread: JavaThread) -> Borrowing | None:
        pool = awaited_pool(self._dump, thread) if self.has(Service.OBJECTS) else None
        if pool is None:
            return None
        name = Data(f"the connection pool {pool.name}", "the connection pool")
        return Borrowing(name, len(pool.in_use), pool.maximum, list(pool.borrowers(self._dump, self.frames)))

    @fact
    def unlisted_waits(self) -> Mapping[JavaObject, int]:
        """Return, by lock, how many virtual threads wait that have only an object, as in an HPROF file of JDK 21."""
        heap, listed, counts = self._heap, {thread.object for thread in self.frames}, Counter[JavaObject]()
        if classes := self._dump.vm.classes.named("java.lang.VirtualThread"):
            for thread in heap.instances(classes, live=True):
                blocker = None if thread.address in listed else thread.field_of("java.lang.Thread", "parkBlocker")
                if isinstance(blocker, JavaObject) and CONTENDED.match(blocker.class_name):
                    counts[blocker] += 1
        return counts

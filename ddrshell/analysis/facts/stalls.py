"""Work that waits for something outside the process, and the threads that are held up behind it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ddrshell.analysis.facts.children import unread_pipe
from ddrshell.analysis.facts.data import Data
from ddrshell.analysis.facts.signals import Signals
from ddrshell.analysis.facts.threads import ThreadGroup
from ddrshell.analysis.facts.waits import LEAST_PACKAGE_PARTS, MAX_GROUPS, MAX_SEARCHED, ON_NETWORK, Waits
from ddrshell.javalib.blocking import OUTSIDE, blocking
from ddrshell.javalib.frames import relevant_frame
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.plumbing.problems import remembered


class Stall(NamedTuple):
    """Threads whose work waits, at one place, for something outside the process."""

    kind: str  # such as "socket read" or "child process"
    frame: Frame
    threads: Sequence[JavaThread]
    behind: Sequence[JavaThread]  # They wait for those threads: for a lock, a result, a loan or room in a queue.
    timed: bool | None
    peers: Mapping[Data, int]  # the number of threads, of those whose sockets were read
    relay: JavaThread | None = None  # a client's own I/O thread, if `threads` wait for it to bring their answers
    is_unread: bool = False  # They wait for a child or a peer that writes to them, and nothing reads that.
    timeout: float | None = None  # of a read, in seconds, if its socket was read and has one
    answered: int = 0  # of the threads in reads, those whose registers show that the data has just come


class Stalls:
    def __init__(self, waits: Waits, signals: Signals) -> None:
        self._waits, self._signals, self.problems = waits, signals, waits.problems

    def stalls(self) -> list[Stall]:
        waits = self._waits
        groups = [group for group in waits.groups if group.activity in ("reading", "waiting")]
        grouped = {thread for group in groups for thread in group.threads}
        # These hold up work, even if they would otherwise count as idle.
        holders = [holder for queue in waits.graph.queues[:MAX_GROUPS] for holder in queue.wait.holders]
        unread = dict.fromkeys(thread for thread in waits.others(()) if unread_pipe(waits, thread))
        places: dict[object, ThreadGroup] = {}
        for thread in dict.fromkeys([*holders, *unread]):
            is_outside = thread not in grouped and waits.blocking(thread).kind in OUTSIDE
            if is_outside and (frame := relevant_frame(waits.frames[thread])):
                places.setdefault(frame.method, ThreadGroup("reading", frame, [])).threads.append(thread)
        stalls, crossed = list[Stall](), self._crossed_writers()
        for doing, frame, threads in [*groups, *places.values()]:
            first = threads[0]
            is_caller = doing == "waiting" and first not in waits.work.may_be_idle
            relay = self._signals.relay(first) or self._relay(first) if is_caller else None
            if doing == "reading" or relay:
                kind, timed = waits.blocking(first)
                kind = "reply" if relay or kind == "selector" else "child process" if first in unread else kind
                behind = self._behind(threads)
                behind += [crossed[t] for t in threads if t in crossed and crossed[t] not in threads]
                ends = waits.reach.endpoints(first) if kind == "socket read" else None
                timeout = ends.timeout / 1000 if ends and ends.timeout else None
                peers, is_unread = self._peers([relay] if relay else threads), first in unread or first in crossed
                answered = sum(map(waits.reach.has_got_data, threads)) if kind == "socket read" else 0
                if not any(first in earlier.behind for earlier in stalls if earlier.is_unread):
                    stalls.append(
                        Stall(kind, frame, threads, behind, timed, peers, relay, is_unread, timeout, answered)
                    )
        return stalls

    def _crossed_writers(self) -> Mapping[JavaThread, JavaThread]:
        """Return the threads that write to each other from both ends of a connection, while none reads from it."""
        waits = self._waits
        kinds = {thread: waits.blocking(thread).kind for thread in waits.others(())}
        if list(kinds.values()).count("socket write") < 2:
            return {}
        sockets = {
            t: ends for t, kind in kinds.items() if kind.startswith("socket") and (ends := waits.reach.endpoints(t))
        }
        read = {frozenset((ends.local_port, ends.port)) for t, ends in sockets.items() if kinds[t] == "socket read"}
        writers = {(ends.local_port, ends.port): t for t, ends in sockets.items() if kinds[t] == "socket write"}
        return {
            thread: writers[far, near]
            for (near, far), thread in writers.items()
            if (far, near) in writers and near != far and frozenset((near, far)) not in read
        }

    def _behind(self, threads: Sequence[JavaThread]) -> list[JavaThread]:
        members = set(threads)
        fed = (full for full in self._waits.full_queues() if full.takers and members.issuperset(full.takers))
        producers = [thread for full in fed for thread in full.threads if thread in self._waits.work.working]
        producers += (t for waiting, holders in self._lent() if not members.isdisjoint(holders) for t in waiting)
        graph = self._waits.graph
        behind = [*producers, *graph.stuck_behind([*threads, *producers])]
        members.update(behind)
        queues = (
            queue for queue in graph.queues if queue.wait.executor and members.issuperset(queue.wait.executor.workers)
        )
        callers = [thread for queue in queues for thread in queue.threads if thread not in members]
        return [*behind, *callers, *graph.stuck_behind(callers)]

    @remembered
    def _lent(self) -> list[tuple[list[JavaThread], list[JavaThread]]]:
        """Return the threads that wait to borrow, each with the holders, where all of those wait for the outside.

        A holder has got past that point in the method that borrows.
        """
        waits, lent = self._waits, []
        for group in (group for group in waits.groups if group.activity == "borrowing"):
            path = waits.borrowing_path(group.threads[0])
            others = (t for t in waits.others(group.threads) if waits.work.activities[t] != "borrowing")
            holders = [t for t in others if any(frame.method == path[-1].method for frame in waits.own_frames(t))]
            if holders and all(waits.blocking(thread).kind in OUTSIDE for thread in holders):
                lent.append((group.threads, holders))
        return lent

    def _peers(self, threads: Sequence[JavaThread]) -> Mapping[Data, int]:
        sockets = (
            thread for thread in threads[:MAX_SEARCHED] if self._waits.blocking(thread).kind.startswith("socket")
        )
        ends = filter(None, map(self._waits.reach.endpoints, sockets))
        peers = (Data(f"{end.host or 'a host'} at port {end.port}", "one peer") for end in ends if end.port)
        return dict(Counter(peers).most_common())

    def _relay(self, caller: JavaThread) -> JavaThread | None:
        """Return the thread that waits on the network for the client in whose code a caller waits, or None."""
        own = self._waits.own_frames(caller)
        if self._waits.graph.waits_for(caller) or self._waits.blocking(caller).kind in (
            "full queue",
            "thread",
            "barrier",
        ):
            return None
        if caller in self._waits.graph.wanted and self._waits.graph.wanted[caller].wait.executor:
            return None
        carriers = [t for t in self._waits.others([caller]) if blocking(t, self._waits.frames[t]).kind in ON_NETWORK]
        outermost = own[-1].method.class_name
        for name in (frame.method.class_name for frame in own[:2] if frame.method.class_name != outermost):
            if relay := next((thread for thread in carriers if self._waits.is_in(thread, name)), None):
                return relay
        package = own[0].method.class_name.rpartition(".")[0] + "."
        if package.count(".") < LEAST_PACKAGE_PARTS or outermost.startswith(package):
            return None
        return next((t for t in carriers if self._waits.own_frames(t)[-1].method.class_name.startswith(package)), None)

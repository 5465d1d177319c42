"""Waits for a latch, a future, a barrier, a signal or room in a queue, and which threads could still end them.

Only a thread or a task that can reach an object can signal it. So the search starts from all that will run again, and
takes in each waiting thread whose object it reaches. The waits that are left have nobody outside to end them.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ddrshell.analysis.facts.loans import GIVES_BACK, TAKES
from ddrshell.analysis.facts.object_search import ObjectSearch
from ddrshell.analysis.facts.threads import CALLS, RECEIVES, SUBSCRIBES, is_needed
from ddrshell.analysis.facts.waits import MAX_GROUPS, MAX_SEARCHED, ON_NETWORK, Waits, is_queue
from ddrshell.analysis.frame_objects import references
from ddrshell.javalib.blocking import library_calls
from ddrshell.javalib.executors import Executor
from ddrshell.javalib.frames import CLASS_LIBRARY
from ddrshell.model.classes import JavaField
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.plumbing.problems import remembered

MAX_TASKS = 1000  # of one pool's queue
BORROWING_DEPTH = 3  # frames of the program's own, from a wait to the call that borrows
# By the kind of wait, the calls that end it.
ENDS = {
    "latch": re.compile(r"\.countDown\("),
    "future": re.compile(r"Future\.(complete|obtrude)\w*\("),
    "barrier": re.compile(r"Barrier\.await\(|Phaser\.arrive"),
    "condition": re.compile(r"\.(notify|signal)(All)?\("),
    "loan": GIVES_BACK,
    "full queue": re.compile(r"(Queue|Deque)\.(take|poll|drainTo|remove)\w*\("),
}
WAITS = re.compile(r"\.(await\w*|wait|get|join)\(")
STOPS = re.compile(r"(?i)stop|shut|clos|terminat|exit|destroy|dispose|quit|alive|forever|never")  # in a name
CAPTURED = ("arg$", "val$")  # the fields in which a lambda or an inner class keeps a local variable
SIGNALLER = "java.util.concurrent.CompletableFuture$Signaller"
MAKES_LATCH = re.compile(r"CountDownLatch\.<init>")


class Unsignalled(NamedTuple):
    """Threads that wait at one place, for something that no thread which can go on has within reach."""

    kind: str  # a key of ENDS
    frame: Frame
    threads: Sequence[JavaThread]
    timed: bool
    source: JavaObject  # what the first of them waits on
    enders: Sequence[JavaThread] = ()  # They could end the wait, but wait for these threads in their turn.
    is_queued: bool = False  # What would end it is a task in a queue that only waiting threads serve.


class Signals:
    """It finds nothing in a dump without objects, nor if the search is cut short."""

    def __init__(self, waits: Waits) -> None:
        self._waits, self._reach, self._code, self.problems = waits, waits.reach, waits.reach.code, waits.problems
        self._pools = list(dict.fromkeys(waits.pools.values()))

    def unsignalled(self) -> list[Unsignalled]:
        with self.problems.guard("who could end the waits for latches, futures and signals"):
            hung = self._unreached()
            enders = {group[0]: self._enders(group, hung) for group in hung}
            return list(self._far_ends(hung, enders))
        return []

    def relay(self, waiter: JavaThread) -> JavaThread | None:
        """Return the thread on the network that alone could end a wait, or None."""
        with self.problems.guard(f'who could end the wait of "{waiter.name}"'):
            if any(waiter in group for group in self._suspects()) and self._kind(waiter) != "full queue":
                origin = self._search().origins.get(self._blockers()[waiter])
                return origin if isinstance(origin, JavaThread) and self._kind(origin) in ON_NETWORK else None
        return None

    def _kind(self, thread: JavaThread) -> str:
        kind = self._waits.blocking(thread).kind
        borrows = kind in ("condition", "empty queue") and self._waits.work.activities.get(thread) == "borrowing"
        return "loan" if borrows or kind == "semaphore" else kind

    @remembered
    def _blockers(self) -> Mapping[JavaThread, JavaObject]:
        """Return what each thread waits on that only another thread can wake, and whose far end is not yet known."""
        blockers = {}
        for thread in self._waits.others(()) if self._reach.has_objects else ():
            kind, timed = self._kind(thread), self._waits.blocking(thread).timed
            gives_up = timed and kind != "loan" and not (kind == "future" and self._is_awaited(thread))
            if kind in (*ENDS, "empty queue") and not gives_up and not self._has_far_end(thread):
                blocker = self._reach.blocker(thread)
                # Any code can name a class, and a FutureTask is not ended by those who have it.
                if blocker and not blocker.mirrored_class and (kind != "future" or blocker.class_name == SIGNALLER):
                    blockers[thread] = blocker
        return blockers

    def _has_far_end(self, thread: JavaThread) -> bool:
        queue = self._waits.graph.wanted.get(thread)
        return bool(queue and (queue.wait.holders or queue.wait.executor or queue.wait.lost_owner))

    @remembered
    def _suspects(self) -> Sequence[list[JavaThread]]:
        """Return the groups of threads that have work, and wait at one place for something that is meant to come."""
        groups: dict[object, list[JavaThread]] = {}
        for thread, blocker in self._blockers().items():
            if (kind := self._kind(thread)) in ENDS:
                frame = self._waits.own_frames(thread)[0]
                groups.setdefault(blocker if kind == "full queue" else (frame.method, frame.bci), []).append(thread)
        with_work = (group for group in groups.values() if self._has_work(group[0]))
        return [group for group in islice(with_work, MAX_GROUPS) if self._is_meant_to_end(group[0])]

    def _is_awaited(self, thread: JavaThread) -> bool:
        waits = self._waits
        return is_needed(waits.frames[thread], waits.pools.get(thread)) or bool(waits.graph.stuck_behind([thread]))

    def _has_work(self, thread: JavaThread) -> bool:
        kind, own = self._kind(thread), self._waits.own_frames(thread)
        if kind in ("full queue", "loan"):
            return True
        if kind == "barrier":
            return bool(re.search(r"Barrier|\.arrive", library_calls(self._waits.frames[thread])))
        if self._is_awaited(thread):
            return True
        names = [frame.method.name for frame in own[:2]]
        if any(STOPS.search(name) or RECEIVES.search(name) or SUBSCRIBES.search(name) for name in names):
            return False
        if not self._code.has_code:
            return thread in self._waits.work.working and thread not in self._waits.work.may_be_idle
        if kind != "condition":
            return True
        loops = self._code.loops(own)  # A thread that comes back to its wait again and again waits for work.
        return "work" not in loops and (any(map(CALLS.search, names)) or not (loops or thread.name == "main"))

    def _is_meant_to_end(self, thread: JavaThread) -> bool:
        """Return whether some code is there to end a wait. If none is, it only parks the thread for good."""
        kind, code, own = self._kind(thread), self._code, self._waits.own_frames(thread)
        blocker = self._blockers()[thread]
        if kind in ("barrier", "full queue", "loan"):
            return True
        counts_several = kind == "latch" and blocker.integer("state") > 1
        if not WAITS.search(code.callee(own[0])):
            return counts_several or (kind == "future" and not code.has_code)
        if field := self._field(thread):
            named, methods = _naming(field), code.nest(field.declared_in)
            enders = [each for each in methods if code.names(each, named) and code.names(each, ENDS[kind])]
            is_for_stop = STOPS.search(field.name) or all(STOPS.search(each.name) for each in enders)
            return counts_several or (kind == "future" and not field.is_static and not enders) or not is_for_stop
        if counts_several or self._is_made_on_the_spot(own[0]):
            return counts_several
        if kind == "condition":
            methods = [] if blocker.class_name.startswith(CLASS_LIBRARY) else code.nest(blocker.java_class)
            return any(code.names(each, ENDS[kind]) and not STOPS.search(each.name) for each in methods)
        # A latch of one that another thread made is a gate, and may be meant to stay shut.
        return kind == "future" or any(code.names(frame.method, MAKES_LATCH) for frame in own[:3])

    def _is_made_on_the_spot(self, frame: Frame) -> bool:
        """Return whether a method makes an object and waits on it, with no call or store between to share it."""
        passed = [code for code in self._code.bytecodes(frame.method) if code.bci < (frame.bci or 0) and code.constant]
        last = passed[-1].constant if passed else None
        return last is not None and bool(re.search(r"^java\.[\w.]+\.<init>", str(last.value)))

    @remembered
    def _field(self, thread: JavaThread) -> JavaField | None:
        """Return the program's field that has what a thread waits on, or None if that is only in a variable."""
        own = self._waits.own_frames(thread)[:2]
        fields = [each for frame in own for each in self._reach.static_fields(frame.method)]
        for holder in self._reach.objects_in(own):
            declared = (field for field in holder.java_class.instance_fields if field.is_reference)
            fields += [(field, value) for field in declared if isinstance(value := holder.expect(field), JavaObject)]
        for field, value in fields:
            is_own = not (field.declared_in.name.startswith(CLASS_LIBRARY) or field.name.startswith(CAPTURED))
            if is_own and value.object_model.is_object(value.address) and self._stands_for(value, thread):
                return field
        return None

    def _stands_for(self, value: JavaObject, thread: JavaThread) -> bool:
        """Return whether an object is what a thread is parked on, or the latch, future or queue that has that."""
        blocker = self._blockers()[thread]
        is_part = value.class_name.startswith(CLASS_LIBRARY) and any(part == blocker for _, part in references(value))
        return value == blocker or is_part

    def _new_search(self) -> ObjectSearch:
        return ObjectSearch({each for pool in self._pools for each in (pool.pool, pool.queue)})

    @remembered
    def _search(self) -> ObjectSearch:
        """Return all that the threads and tasks can reach that will run again."""
        waits, search, blockers = self._waits, self._new_search(), self._blockers()
        asleep = {*blockers, *waits.graph.stuck_behind(list(blockers))}
        awake = [t for t in waits.frames if t not in asleep and (waits.own_frames(t) or self._kind(t) in ON_NETWORK)]
        search.is_cut_short = len(awake) > MAX_SEARCHED or len(blockers) >= MAX_SEARCHED
        search.add(None, self._reach.shutdown_hooks())
        stuck = self._pools
        awake.sort(key=lambda thread: self._kind(thread) in ON_NETWORK)
        while not search.is_cut_short:
            running = [pool for pool in stuck if len(pool.workers) < pool.maximum or set(pool.workers) - asleep]
            for pool in running:
                search.add(pool, islice(pool.tasks(), MAX_TASKS))
                search.is_cut_short |= not pool.lists_tasks or (pool.queued or 0) > MAX_TASKS
            for thread in awake:
                if not (search.is_cut_short or self._reach.only_looks_on(thread)):
                    search.add(thread, self._reach.roots(thread))
            stuck = [pool for pool in stuck if pool not in running]
            woken = [t for t in blockers if t in asleep and self._is_reached(t, search, asleep)]
            awake = [*woken, *waits.graph.stuck_behind(woken)]
            asleep.difference_update(awake)
            if not awake:
                break
        return search

    def _is_reached(self, thread: JavaThread, search: ObjectSearch, asleep: set[JavaThread]) -> bool:
        blocker = self._blockers()[thread]
        for pool in self._pools if self._kind(thread) == "full queue" else ():
            if self._stands_for(pool.queue, thread) and not asleep.issuperset(pool.workers):
                search.origins[blocker] = pool
        if search.skipped_elements and blocker not in search.origins:
            # It may be in the unread part of a table, so the object in whose method it waits must do.
            owners = self._reach.objects_in(self._waits.own_frames(thread)[:1])[:1]
            if owners and owners[0] in search.origins:
                search.origins[blocker] = search.origins[owners[0]]
        return blocker in search.origins

    def _unreached(self) -> list[list[JavaThread]]:
        if not self._suspects() or self._search().is_cut_short:
            return []
        reached, blockers = self._search().origins, self._blockers()
        groups = ([t for t in group if blockers[t] not in reached] for group in self._suspects())
        return list(filter(None, groups))

    @remembered
    def _reach_of(self, thread: JavaThread) -> Mapping[JavaObject, object]:
        search = self._new_search()
        search.add(thread, self._reach.roots(thread))
        return search.origins

    def _enders(self, group: Sequence[JavaThread], hung: Sequence[Sequence[JavaThread]]) -> list[JavaThread]:
        """Return the threads that would end a group's wait, if they were not held up themselves."""
        waits, first = self._waits, group[0]
        behind = waits.graph.stuck_behind(group)
        path = {frame.method for frame in waits.own_frames(first)}
        by_place = {waits.own_frames(t)[0].method: t for t in behind if waits.own_frames(t)}
        candidates = [*(other[0] for other in hung if other is not group), *islice(by_place.values(), MAX_GROUPS)]
        enders = []
        for other in candidates:
            own = waits.own_frames(other)
            is_elsewhere = other in behind and own[0].method not in path and self._kind(first) != "loan"
            if (is_elsewhere or self._would_end(own, first)) and self._blockers()[first] in self._reach_of(other):
                enders.append(other)
        return enders

    def _would_end(self, frames: Sequence[Frame], waiter: JavaThread) -> bool:
        kind, field, code = self._kind(waiter), self._field(waiter), self._code
        if kind == "loan":
            wanted = {code.receiver(frame) for frame in self._waits.own_frames(waiter)[:BORROWING_DEPTH]} - {""}
            return any(not each or not wanted or each in wanted for each in code.taken(frames, TAKES, GIVES_BACK))
        methods = (frame.method for frame in frames if code.names(frame.method, ENDS[kind]))
        return any(field is None or code.names(method, _naming(field)) for method in methods)

    def _far_ends(
        self, hung: Sequence[Sequence[JavaThread]], enders: Mapping[JavaThread, Sequence[JavaThread]]
    ) -> Iterator[Unsignalled]:
        """Yield the groups whose waits end at nobody or at themselves. The others only follow from those."""
        reported: set[JavaThread] = set()
        for group in hung:
            first = group[0]
            needed = list(enders[first])
            for thread in needed:
                needed += [other for other in enders.get(thread, ()) if other not in needed]
            is_cycle = first in needed or not set(needed).isdisjoint(self._waits.graph.stuck_behind(group))
            if first in reported or (needed and not is_cycle):
                continue
            reported.update(needed)
            kind, timed = self._kind(first), self._waits.blocking(first).timed
            is_queued = not is_cycle and kind != "loan" and self._awaits_own_queue(first)
            if is_cycle or is_queued or kind not in ("full queue", "loan"):
                objects = (each for each in self._reach.in_call(first) if self._stands_for(each, first))
                source = [self._blockers()[first], *objects][-1]
                others = [thread for thread in needed if thread is not first]
                yield Unsignalled(kind, self._waits.own_frames(first)[0], group, bool(timed), source, others, is_queued)

    def _awaits_own_queue(self, thread: JavaThread) -> bool:
        """Return whether a thread waits for room in the queue that it serves, or for a task that is in there."""
        pool: Executor | None = self._waits.pools.get(thread)
        own = self._waits.own_frames(thread)
        takes = any(self._code.names(frame.method, ENDS["full queue"]) for frame in own)
        queues = list(filter(is_queue, self._reach.at_hand(thread))) if takes else []
        if self._kind(thread) == "full queue":
            return self._stands_for(pool.queue, thread) if pool and not takes else len(queues) == 1
        search = self._new_search()
        search.add(None, [*queues, *islice(pool.tasks() if pool else (), MAX_TASKS)])
        return self._blockers()[thread] in search.origins


def _naming(field: JavaField) -> re.Pattern[str]:
    return re.compile(re.escape(f".{field.name}:"))

"""The one place where most of the working threads are held up."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ddrshell.api import (
    Case,
    Executor,
    Finding,
    Frame,
    JavaObject,
    JavaThread,
    Pointer,
    Rank,
    counted,
    frame_text,
    sampled,
    telling_frame,
    thread_link,
)

from .._activity import Activity, activity, is_saturated, library_calls, serves_request
from .._hikari import awaited_pool, borrowers, read_pool
from .._piles import path_text, static_owner
from .._pools import pool_text, queued_text
from .._requests import http_request, jdbc_call
from .._waits import place_of, wait_sentence

LEAST_THREADS = 5
LEAST_SHARE = 0.4  # of the threads that have work
SAMPLED = 30  # threads whose requests are read
# Healthy threads read and run too, so it takes more of them, unless they are all that their pool has.
ORDINARY, LEAST_ORDINARY, ORDINARY_SHARE = ("reading", "running"), 8, 0.6
# Where a thread that seems to run may never return: a map that a race has broken, backtracking, or a hung mount.
TRAPS = re.compile(r"java\.util\.(regex\.|(Weak)?HashMap|TreeMap)|java\.io\.\w*File|FileDispatcher|UnixNative")
VIRTUAL_THREAD = "java.lang.VirtualThread"
CONTENDED = re.compile(r"^java\.util\.concurrent\.(Semaphore\$|locks\.\w+Lock)")  # what a thread parks on
WORDING = {
    "contending": ("are queued for a lock or a permit", "Hold it for less time, or look at why its holder is slow."),
    "borrowing": ("are waiting to borrow from a pool", "Find who keeps what was borrowed, before enlarging the pool."),
    "reading": ("are waiting for the network", "Look at the other end, and give the call a timeout."),
    "waiting": ("are waiting", "Find who is to wake them, and give the wait a timeout."),
    "running": ("are running", "If a second dump finds them there too, look for an endless loop or a stalled disk."),
    "sleeping": ("are sleeping in their tasks", "Schedule the retry instead of sleeping on a pool's thread."),
}


def findings(case: Case) -> Iterator[Finding]:
    groups, working = _held_up(case)
    for (doing, _), threads in groups.items():
        frame = telling_frame(case.session.frames(threads[0]))
        is_full = any(threads[0] in pool.workers and is_saturated(pool) for pool in case.session.executors())
        is_ordinary = doing in ORDINARY and not (is_full and doing == "reading")
        least, share = (LEAST_ORDINARY, ORDINARY_SHARE) if is_ordinary else (LEAST_THREADS, LEAST_SHARE)
        if frame and len(threads) >= max(least, share * working):
            yield _finding(case, doing, frame, threads, working)
    if case.walks_heap:
        yield from _among_unlisted(case, working)


def _among_unlisted(case: Case, working: int) -> Iterator[Finding]:
    """Yield the queues of virtual threads that have only an object, as in an HPROF file of JDK 21."""
    session, heap = case.session, case.session.heap
    listed, queues = {thread.object for thread in session.threads()}, Counter[JavaObject]()
    classes = session.classes(VIRTUAL_THREAD)
    for thread in heap.instances(classes, live=True) if classes else ():
        blocker = None if thread.address in listed else thread.field_of("java.lang.Thread", "parkBlocker")
        if isinstance(blocker, JavaObject) and CONTENDED.search(blocker.java_class.name):
            queues[blocker] += 1
    working += queues.total()
    for lock, count in queues.items():
        if count < max(LEAST_THREADS, LEAST_SHARE * working):
            continue
        path = heap.root_path(lock)
        field = static_owner(path)
        yield Finding(
            "bottleneck",
            f"{counted(count, 'virtual thread')} are queued for a {case.object(lock)}"
            f"{f' under {field}' if field else ''}; the dump lacks their stacks.",
            [f"it is kept by {path_text(case, path)}"] if path else [],
            WORDING["contending"][1],
            [Pointer(lock.address, "!elementinfo"), Pointer(lock.address, "!rootpath")],
            classes=[*([field.rpartition(".")[0]] if field else []), lock.java_class],
            weight=count / working,
        )


def _held_up(case: Case) -> tuple[dict[tuple[Activity, object], list[JavaThread]], int]:
    """Return the threads by how and where they wait, without the deadlocked; and how many threads have work."""
    session, graph = case.session, case.graph
    explained = {thread for found in graph.deadlocks() for thread in [*found.threads, *found.stuck]}
    explained.update(thread for queue in graph.abandoned() for thread in queue.threads)
    holders = {holder for queue in graph.queues if queue.wait.what == "lock" for holder in queue.wait.holders}
    pools = {worker: pool for pool in session.executors() for worker in pool.workers}
    groups, working = dict[tuple[Activity, object], list[JavaThread]](), 0
    alike: dict[tuple[JavaThread, str], tuple[Activity, Frame | None]] = {}
    lookalikes = session.lookalikes(session.threads())
    for thread in session.threads():
        key = lookalikes[thread], thread.state
        if key not in alike:
            alike[key] = _doing(thread, session.frames(lookalikes[thread]), pools.get(thread))
        (doing, frame), queue = alike[key], graph.wanted.get(thread)
        if queue and queue.wait.what == "class":
            doing, frame = "contending", telling_frame(session.frames(lookalikes[thread]))
        working += doing != "idle" or thread in holders
        if doing in WORDING and thread not in explained and frame:
            place = queue.wait.lock if queue and queue.wait.holders and doing == "contending" else frame.method
            groups.setdefault((doing, place), []).append(thread)
    return groups, working


def _doing(thread: JavaThread, frames: Sequence[Frame], pool: Executor | None) -> tuple[Activity, Frame | None]:
    """Return what the thread does, and the frame where it may be held up."""
    doing = activity(thread, frames, pool)
    if doing == "running" and not (serves_request(frames) or TRAPS.search(library_calls(frames))):
        return doing, None
    return doing, telling_frame(frames)


def _requests_text(case: Case, holders: Sequence[JavaThread], threads: Sequence[JavaThread]) -> Iterator[str]:
    asked = list(dict.fromkeys([*sampled(holders, SAMPLED)[0], *sampled(threads, SAMPLED)[0]]))
    among = f", of a random {len(asked)}," if len(asked) < len({*holders, *threads}) else ""
    for verb, read in (("serving", http_request), ("running", jdbc_call)):
        texts = Counter(filter(None, (read(case.session, thread) for thread in asked)))
        yield from (f"{counted(count, 'thread')}{among} {verb} {text}" for text, count in texts.most_common(2))


def _finding(case: Case, doing: Activity, frame: Frame, threads: Sequence[JavaThread], working: int) -> Finding:
    session, (words, remedy) = case.session, WORDING[doing]
    summary = f"{len(threads):,} of the {working:,} working threads {words} at {frame_text(frame)}"
    rank = Rank.SYMPTOM if doing in ("sleeping", "running") else Rank.CAUSE
    evidence, holders, classes = list[str](), list[JavaThread](), [frame.method.owner]
    if (queue := case.graph.wanted.get(threads[0])) and (holders := list(queue.wait.holders)):
        classes.append(queue.wait.lock.mirrored_class or queue.wait.lock.java_class)
        summary += f"; {case.thread(holders[0])} holds it, at {place_of(session, holders[0])}"
        if (further := case.graph.wanted.get(holders[0])) and further.wait.holders:
            evidence.append(wait_sentence(holders[0], further.wait, case.thread, case.object))
            rank = Rank.SYMPTOM if len(further.threads) >= LEAST_THREADS else rank  # That queue is a finding too.
    elif found := awaited_pool(session, threads[0]):
        pool = read_pool(session, found)
        holders = list(borrowers(session, pool))
        name = " ".join(filter(None, ["the connection pool", case.data(pool.name)]))
        summary += f"; {name} has {len(pool.in_use)} of its {pool.maximum} connections in use"
        evidence += [
            f"{case.thread(thread)} has a connection, at {place_of(session, thread)}" for thread in holders[:3]
        ]
        evidence += (
            [] if holders else ["no thread's frame has one of the connections, so they were probably not closed"]
        )
    for executor in (pool for pool in session.executors() if threads[0] in pool.workers):
        busy = f"{len(executor.busy):,} of {executor.maximum:,} threads busy"
        evidence.append(f"{pool_text(case, executor)} has {busy}, and {queued_text(executor)} queued")
    if case.with_data:
        evidence += _requests_text(case, holders, threads)
    return Finding(
        "bottleneck",
        f"{summary}.",
        evidence,
        remedy,
        [*map(thread_link, [*holders[:1], threads[0]]), "!threads --group", "!executors"],
        [*holders, *threads],
        classes,
        rank,
        len(threads) / working,
    )

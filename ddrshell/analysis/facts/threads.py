"""What threads are doing: which wait for work, which have work that is held up, and where. It needs no objects."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from ddrshell.analysis.facts.data import Data
from ddrshell.analysis.locks.wait_graph import Queue
from ddrshell.javalib.blocking import INPUT, OUTPUT, OUTSIDE, Blocking, blocking, library_calls
from ddrshell.javalib.executors import Executor
from ddrshell.javalib.frames import is_library, relevant_frame
from ddrshell.javalib.frameworks.requests import serves_request
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.plumbing.text import quoted

Activity = Literal["idle", "running", "contending", "borrowing", "reading", "waiting", "sleeping"]
Stacks = Sequence[tuple[Sequence[Frame], Sequence[JavaThread]]]  # each stack, with the threads that have it

DEEP = 6  # frames of the program's own. A loop that waits for work has fewer beneath it.
BORROWS = re.compile(r"(?i)borrow|(?<!re)lease|checkout|acquire|\b(reserve(?!d)|allocate)|get\w*connection|getresource")
RECEIVES = re.compile(r"(?i)receive|dequeue|^take|^poll$|(get|next|await|waitFor)(task|work|job|message|event)")
NAMES_WORK = re.compile(r"(Task|Work|Job|Message|Event)s?$")  # To acquire one of these is not to borrow.
# A method that has asked another party for something, and waits for the answer.
CALLS = re.compile(r"^(submitRequest|request|send|invoke|execute\w+|(get|await|waitFor)(Result|Response|Reply))")
JDK_CLIENTS = re.compile(r"HttpURLConnection|UnicastRef\.invoke")
# A thread with only such methods does nothing but read what comes. One with any of the next has asked to be told.
ONLY_READS = re.compile(r"(?i)read|fill|recv|receive|unmarshal|decode|parse|next|run|loop|^lambda\$|^access\$")
SUBSCRIBES = re.compile(r"^(do)?([wW]atch|[lL]ongPoll|[pP]oll|[sS]ubscribe|[lL]isten|[kK]eepAlive|b[lr]pop)")
TASK_ENTRY = re.compile(r"(run|call)$|lambda\$")
WAITS_FOR_WORK = ("listener", "selector", "empty queue")
SERVES = re.compile(r"(?i)serve|handle|session|connection")
# Where a thread that seems to run may never return: a map that a race has broken, or backtracking.
MAY_NOT_RETURN = re.compile(r"java\.util\.(regex\.|(Weak)?HashMap|TreeMap)")
SERIAL = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b(?=[a-f]*\d)[0-9a-f]{6,}\b|\d+")  # in a thread's name


class ThreadGroup(NamedTuple):
    """Threads whose work is held up in one way, at one lock or in one method."""

    activity: Activity
    frame: Frame
    threads: list[JavaThread]


class Work(NamedTuple):
    activities: Mapping[JavaThread, Activity]
    working: set[JavaThread]  # those that are not idle, or that hold a wanted lock
    held_up: Sequence[ThreadGroup]  # without the threads that can never go on
    may_be_idle: Collection[JavaThread] = ()  # Only their depth, or a semaphore, suggests that they have work.


class ThreadFamily(NamedTuple):
    """Platform threads whose names differ only in numbers, hashes or UUIDs."""

    pattern: Data
    threads: Sequence[JavaThread]
    pools: Sequence[Executor]


def survey_work(
    stacks: Stacks,
    pools: Mapping[JavaThread, Executor],
    wanted: Mapping[JavaThread, Queue],
    doomed: Collection[JavaThread],
    clients: Collection[JavaThread] = (),
) -> Work:
    """Return what each thread does, and the groups that are held up at one place. `clients` made their sockets."""
    activities: dict[JavaThread, Activity] = {}
    groups: dict[tuple[Activity, object], ThreadGroup] = {}
    frames_of = {thread: frames for frames, threads in stacks for thread in threads}
    for frames, threads in stacks:
        examples, frame = {(each.state, pools.get(each)): each for each in threads}, relevant_frame(frames)
        by_kind = {key: activity(thread, frames, key[1], thread in clients) for key, thread in examples.items()}
        runs_freely = "running" in by_kind.values() and not _may_be_stuck(frames)
        for thread in threads:
            queue = wanted.get(thread)
            doing = activities[thread] = (
                "contending" if queue and queue.wait.what == "class" else by_kind[thread.state, pools.get(thread)]
            )
            if queue and doing == "contending" and _takes_turns(frames, pools.get(thread), queue, frames_of):
                doing = activities[thread] = "idle"
            if frame is None or doing == "idle" or (doing == "running" and runs_freely) or thread in doomed:
                continue
            place = queue.wait.lock if queue and queue.wait.holders and doing == "contending" else frame.method
            groups.setdefault((doing, place), ThreadGroup(doing, frame, [])).threads.append(thread)
    may_be_idle: set[JavaThread] = set()
    for group in groups.values():
        first = group.threads[0]
        frames, pool = frames_of[first], pools.get(first)
        waits = group.activity in ("waiting", "sleeping") and _may_be_idle(first, frames, pool)
        if waits or (group.activity == "contending" and _awaits_signal(group, frames, pool, stacks)):
            may_be_idle.update(group.threads)
    queues = (queue for thread, queue in wanted.items() if activities.get(thread) != "idle")
    locks = {id(queue): queue.wait for queue in queues if queue.wait.what == "lock"}
    working = {thread for thread, doing in activities.items() if doing != "idle"}
    working.update(*(wait.holders for wait in locks.values()))
    return Work(activities, working, list(groups.values()), may_be_idle)


def thread_families(threads: Iterable[JavaThread], pools: Mapping[JavaThread, Executor]) -> list[ThreadFamily]:
    by_pattern: dict[str, list[JavaThread]] = {}
    for thread in threads:
        by_pattern.setdefault(SERIAL.sub("N", thread.name), []).append(thread)
    families = []
    for pattern, members in by_pattern.items():
        owners = dict.fromkeys(pools[thread] for thread in members if thread in pools)
        families.append(ThreadFamily(Data(f"like {quoted(pattern)}", "alike"), members, list(owners)))
    return families


def is_saturated(pool: Executor | None) -> bool:
    """Return whether a pool has all the threads that it may have, and all are busy."""
    return pool is not None and not pool.is_scheduled and len(pool.busy) >= pool.maximum


def stops_schedule(pool: Executor | None) -> bool:
    """Return whether a scheduler has other tasks, and no thread free to run them."""
    return pool is not None and pool.is_scheduled and bool(pool.queued) and len(pool.busy) >= pool.maximum


def activity(thread: JavaThread, frames: Sequence[Frame], pool: Executor | None, is_client: bool = False) -> Activity:
    """Return what a thread does. Waiting for work is "idle", and any other wait for the outside is "reading"."""
    if not frames or (pool and not pool.is_busy(thread)):
        return "idle"
    if thread.state == "BLOCKED":
        return "contending"
    if thread.state == "RUNNABLE" and frames[0].kind != "native":
        return "running"
    own, (kind, timed) = [frame for frame in frames if not is_library(frame)], blocking(thread, frames)
    if not own or kind == "listener":
        return "idle"
    if kind == "lock":
        return "contending"
    if kind in OUTPUT:
        return "reading"
    needed = is_needed(frames, pool)
    if kind == "selector":
        return "reading" if needed else "idle"  # An event loop selects too.
    if kind in OUTSIDE:
        return "reading" if needed or _awaits_answer(frames, Blocking(kind, timed), pool, is_client) else "idle"
    if thread.state == "RUNNABLE":
        return "running" if needed or not any(RECEIVES.search(frame.method.name) for frame in own[:3]) else "idle"
    # A request that polls for news, and gives up in time, holds nothing up while its pool has room.
    is_long_poll = timed and any(SUBSCRIBES.search(frame.method.name) for frame in own[:3])
    return _activity_in_wait(own, kind, pool, is_needed((), pool) if is_long_poll else needed)


def is_needed(frames: Sequence[Frame], pool: Executor | None) -> bool:
    """Return whether something waits for a thread: a request that it serves, or tasks in its pool's queue."""
    return serves_request(frames) or bool(pool and not pool.is_scheduled and _has_backlog(pool))


def _activity_in_wait(own: Sequence[Frame], kind: str, pool: Executor | None, needed: bool) -> Activity:
    names = [frame.method.name for frame in own[:3]]
    # What a thread pool's worker gets from its pool is its next job, even if that is called a connection.
    lenders = (frame.method.name for frame in own[:3] if "ThreadPool" not in frame.method.class_name)
    borrows = any(BORROWS.search(name) and not NAMES_WORK.search(name) for name in lenders)
    calls = kind != "sleep" and any(map(CALLS.search, names))
    receives = any(RECEIVES.search(name) or (BORROWS.search(name) and NAMES_WORK.search(name)) for name in names)
    if not (needed or borrows) and (receives or (kind == "empty queue" and not calls)):
        return "idle"
    if kind == "semaphore":
        return "contending"
    if borrows:
        return "borrowing"
    is_task = pool is not None and kind not in ("condition", "sleep", "full queue", "barrier")
    if not (needed or calls or is_task or len(own) >= DEEP):
        return "idle"
    return "sleeping" if kind == "sleep" else "waiting"


def _awaits_answer(frames: Sequence[Frame], blocked: Blocking, pool: Executor | None, is_client: bool) -> bool:
    """Return whether a thread that nothing waits for reads the answer to a call, and not its next piece of work."""
    names = [frame.method.name for frame in frames if not is_library(frame)]
    if any(map(SUBSCRIBES.search, names)):
        return False
    if blocked.kind not in INPUT:
        return pool is not None or blocked.kind == "reply" or len(names) >= DEEP
    if not blocked.timed and JDK_CLIENTS.search(library_calls(frames)):
        return True
    if all(map(ONLY_READS.search, names)):
        return False
    if blocked.timed is False and stops_schedule(pool):
        return True
    if len(names) >= DEEP:
        return pool is not None or not blocked.timed
    may_have_backlog = pool is not None and pool.queued is None and is_saturated(pool)
    return not blocked.timed and (is_client or (may_have_backlog and not any(map(SERVES.search, names))))


def _takes_turns(
    frames: Sequence[Frame], pool: Executor | None, queue: Queue, frames_of: Mapping[JavaThread, Sequence[Frame]]
) -> bool:
    """Return whether a thread wants a lock only to be the next to wait for work, as its holder now does there."""
    holder = queue.wait.owner
    if holder is None or blocking(holder, frames_of.get(holder, ())).kind not in WAITS_FOR_WORK:
        return False
    place = relevant_frame(frames)
    is_there = place is not None and any(frame.method == place.method for frame in frames_of[holder])
    return is_there and activity(holder, frames_of[holder], None) == "idle" and not is_needed(frames, pool)


def _may_be_idle(thread: JavaThread, frames: Sequence[Frame], pool: Executor | None) -> bool:
    names = [frame.method.name for frame in frames if not is_library(frame)][:3]
    is_plain = blocking(thread, frames).kind in ("condition", "sleep")
    return is_plain and not (is_needed(frames, pool) or any(map(CALLS.search, names)))


def _awaits_signal(group: ThreadGroup, frames: Sequence[Frame], pool: Executor | None, stacks: Stacks) -> bool:
    """Return whether a semaphore may hand these threads their work or pace them, and guard no resource.

    They then take the permit in their task's own loop, and either time out or have no fellow that is past it.
    """
    kind, timed = blocking(group.threads[0], frames)
    in_own_loop = all(TASK_ENTRY.match(frame.method.name) for frame in frames if not is_library(frame))
    if kind != "semaphore" or not in_own_loop or is_needed(frames, pool):
        return False
    members = set(group.threads)
    others = (stack for stack, threads in stacks if not members.issuperset(threads))
    return bool(timed) or not any(frame.method == group.frame.method for stack in others for frame in stack)


def _may_be_stuck(frames: Sequence[Frame]) -> bool:
    return serves_request(frames) or bool(MAY_NOT_RETURN.search(library_calls(frames)))


def _has_backlog(pool: Executor) -> bool:
    """Return whether tasks are queued. If that is unknown, only a pool whose threads are all busy may have some."""
    return not pool.is_inferred and is_saturated(pool) if pool.queued is None else pool.queued > 0

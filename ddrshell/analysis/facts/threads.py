"""What threads are doing: which wait for work, which have work that is held up, and where. It needs no objects."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Literal, NamedTuple

from ddrshell.analysis.facts.data import Data
from ddrshell.analysis.locks.wait_graph import Queue
from ddrshell.javalib.executors import Executor
from ddrshell.javalib.frames import is_library, relevant_frame
from ddrshell.javalib.frameworks.requests import serves_request
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.plumbing.text import quoted

Activity = Literal["idle", "running", "contending", "borrowing", "reading", "waiting", "sleeping"]
Stacks = Sequence[tuple[Sequence[Frame], Sequence[JavaThread]]]  # each stack, with the threads that have it

DEEP = 6  # frames of the program's own. A loop that waits for work has fewer beneath it.
BORROWS = re.compile(r"(?i)borrow|(?<!re)lease|checkout|acquire|get\w*connection|getresource")
RECEIVES = re.compile(r"(?i)receive|dequeue|^take|^poll$|(get|next|await|waitFor)(task|work|job|message|event)")
LISTENS = re.compile(r"(Socket\w*|Net)\.\w*[aA]ccept|waitForProcessExit|WatchService|waitForReferencePending")
SELECTS = re.compile(r"Selector|[eE]poll|Poller")
READS = re.compile(r"Socket\w*(\$\w+)?\.\w*([rR]ead|[wW]rite|[cC]onnect|park)|Net\.poll|lookupAllHostAddr")
LOCKS = re.compile(r"Lock(\$\w+)?\.(lock|tryLock|\w+Lock)")
TAKES = re.compile(r"(Queue|Deque)\.(take|poll|remove)")
AWAITS = re.compile(r"Object\.wait|ConditionObject\.await")
# Where a thread that seems to run may never return: a map that a race has broken, backtracking, or a hung mount.
MAY_NOT_RETURN = re.compile(r"java\.util\.(regex\.|(Weak)?HashMap|TreeMap)|java\.io\.\w*File|FileDispatcher|UnixNative")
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
) -> Work:
    """Return what each thread does, and the groups that are held up at one place."""
    activities: dict[JavaThread, Activity] = {}
    groups: dict[tuple[Activity, object], ThreadGroup] = {}
    for frames, threads in stacks:
        examples, frame = {(each.state, pools.get(each)): each for each in threads}, relevant_frame(frames)
        by_kind = {(state, pool): activity(thread, frames, pool) for (state, pool), thread in examples.items()}
        runs_freely = "running" in by_kind.values() and not _may_be_stuck(frames)
        for thread in threads:
            queue = wanted.get(thread)
            doing = activities[thread] = (
                "contending" if queue and queue.wait.what == "class" else by_kind[thread.state, pools.get(thread)]
            )
            if frame is None or doing == "idle" or (doing == "running" and runs_freely) or thread in doomed:
                continue
            place = queue.wait.lock if queue and queue.wait.holders and doing == "contending" else frame.method
            groups.setdefault((doing, place), ThreadGroup(doing, frame, [])).threads.append(thread)
    locks = {id(queue): queue.wait for queue in wanted.values() if queue.wait.what == "lock"}
    working = {thread for thread, doing in activities.items() if doing != "idle"}
    return Work(activities, working.union(*(wait.holders for wait in locks.values())), list(groups.values()))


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


def activity(thread: JavaThread, frames: Sequence[Frame], pool: Executor | None) -> Activity:
    """Return what a thread does. Waiting for work is "idle"."""
    if not frames or (pool and not pool.is_busy(thread)):
        return "idle"
    own, calls = [frame for frame in frames if not is_library(frame)], _library_calls(frames)
    if thread.state == "BLOCKED":
        return "contending"
    if thread.state == "RUNNABLE" and frames[0].kind != "native":
        return "running"
    if not own or LISTENS.search(calls):
        return "idle"
    if LOCKS.search(calls):
        return "contending"
    names = [frame.method.name for frame in own[:3]]
    is_needed = serves_request(frames) or bool(pool and not pool.is_scheduled and _has_backlog(pool))
    if SELECTS.search(calls or frames[0].method.full_name) and not READS.search(calls):
        return "reading" if is_needed else "idle"  # An event loop selects too.
    # What a thread pool's worker gets from its pool is its next job, even if that is called a connection.
    lenders = (frame.method.name for frame in own[:3] if "ThreadPool" not in frame.method.class_name)
    borrows = thread.state != "RUNNABLE" and any(map(BORROWS.search, lenders))
    if not (is_needed or borrows or READS.search(calls)) and (TAKES.search(calls) or any(map(RECEIVES.search, names))):
        return "idle"
    if "Semaphore." in calls:
        return "contending"
    if borrows:
        return "borrowing"
    has_work = is_needed or len(own) >= DEEP
    if READS.search(calls):
        return "reading" if has_work or (pool and len(pool.workers) >= pool.maximum) else "idle"
    if thread.state == "RUNNABLE":
        return "running"
    if not (has_work or (pool and not AWAITS.search(calls) and ".sleep" not in calls)):
        return "idle"
    return "sleeping" if ".sleep" in calls else "waiting"


def _library_calls(frames: Sequence[Frame]) -> str:
    """Return the names of the methods above the program's innermost frame."""
    return " ".join(frame.method.full_name for frame in takewhile(is_library, frames))


def _may_be_stuck(frames: Sequence[Frame]) -> bool:
    return serves_request(frames) or bool(MAY_NOT_RETURN.search(_library_calls(frames)))


def _has_backlog(pool: Executor) -> bool:
    """Return whether tasks are queued. If that is unknown, only a pool whose threads are all busy may have some."""
    return not pool.is_inferred and is_saturated(pool) if pool.queued is None else pool.queued > 0

"""Tells a thread that waits for work from one whose work is held up."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Literal

from ddrshell.api import Executor, Frame, JavaThread, is_library

Activity = Literal["idle", "running", "contending", "borrowing", "reading", "waiting", "sleeping"]

DEEP = 6  # frames of the program's own. A loop that waits for work has fewer beneath it.
BORROWS = re.compile(r"(?i)borrow|(?<!re)lease|checkout|acquire|get\w*connection|getresource")
RECEIVES = re.compile(r"(?i)receive|dequeue|^take|^poll$|(get|next|await|waitFor)(task|work|job|message|event)")
SERVES = re.compile(r"Servlet\.service|\.doFilter|\.onMessage|HttpChannel\w*\.handle|Connectors\.executeRootHandler")
LISTENS = re.compile(r"(Socket\w*|Net)\.\w*[aA]ccept|waitForProcessExit|WatchService|waitForReferencePending")
SELECTS = re.compile(r"Selector|[eE]poll|Poller")
READS = re.compile(r"Socket\w*(\$\w+)?\.\w*([rR]ead|[wW]rite|[cC]onnect|park)|Net\.poll|lookupAllHostAddr")
LOCKS = re.compile(r"Lock(\$\w+)?\.(lock|tryLock|\w+Lock)")
TAKES = re.compile(r"(Queue|Deque)\.(take|poll|remove)")
AWAITS = re.compile(r"Object\.wait|ConditionObject\.await")


def serves_request(frames: Sequence[Frame]) -> bool:
    return any(SERVES.search(frame.method.full_name) for frame in frames)


def is_saturated(pool: Executor | None) -> bool:
    return pool is not None and not pool.is_scheduled and len(pool.busy) >= pool.maximum


def library_calls(frames: Sequence[Frame]) -> str:
    """The methods above the program's innermost frame."""
    return " ".join(frame.method.full_name for frame in takewhile(is_library, frames))


def activity(thread: JavaThread, frames: Sequence[Frame], pool: Executor | None) -> Activity:
    if not frames or (pool and not pool.is_busy(thread)):
        return "idle"
    own, calls = [frame for frame in frames if not is_library(frame)], library_calls(frames)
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
    borrows = thread.state != "RUNNABLE" and any(map(BORROWS.search, names))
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


def _has_backlog(pool: Executor) -> bool:
    """Return whether tasks are queued. If that is unknown, only a pool whose threads are all busy may have some."""
    return is_saturated(pool) if pool.queued is None else pool.queued > 0

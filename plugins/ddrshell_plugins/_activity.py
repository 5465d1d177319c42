"""Tells a thread that waits for work from one whose work is held up."""

import re
from collections.abc import Sequence
from typing import Literal

from ddrshell.api import Executor, Frame, JavaThread, is_library

Activity = Literal["idle", "running", "contending", "borrowing", "reading", "waiting", "sleeping"]

DEEP = 6  # frames of the program's own. A loop that waits for work has fewer beneath it.
BORROWS = re.compile(r"(?i)borrow|lease|checkout|acquire|get\w*connection|getresource")
LISTENS = re.compile(r"Selector|[eE]poll|\.accept|Poller|waitForProcessExit|WatchService|waitForReferencePending")
READS = re.compile(r"Socket\w*(\$\w+)?\.\w*([rR]ead|[wW]rite|[cC]onnect|park)|Net\.poll|lookupAllHostAddr")
CONTENDS = re.compile(r"Semaphore\.|Lock(\$\w+)?\.(lock|tryLock|\w+Lock)")
TAKES = re.compile(r"(Queue|Deque)\.(take|poll|remove)|Object\.wait|ConditionObject\.await")


def activity(thread: JavaThread, frames: Sequence[Frame], pool: Executor | None) -> Activity:
    if not frames or (pool and not pool.is_busy(thread)):
        return "idle"
    own = [frame for frame in frames if not is_library(frame)]
    calls = " ".join(frame.method.full_name for frame in frames[: frames.index(own[0]) if own else None])
    if thread.state == "BLOCKED":
        return "contending"
    if thread.state == "RUNNABLE" and frames[0].kind != "native":
        return "running"
    if not own or LISTENS.search(calls or frames[0].method.full_name):
        return "idle"
    if CONTENDS.search(calls):
        return "contending"
    if thread.state != "RUNNABLE" and any(BORROWS.search(frame.method.name) for frame in own[:3]):
        return "borrowing"
    has_work = len(own) >= DEEP or bool(pool and not pool.is_scheduled and pool.queued)
    if READS.search(calls):
        return "reading" if has_work or pool else "idle"
    if thread.state == "RUNNABLE":
        return "running"
    if not (has_work or (pool and not TAKES.search(calls) and ".sleep" not in calls)):
        return "idle"
    return "sleeping" if ".sleep" in calls else "waiting"

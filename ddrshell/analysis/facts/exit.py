"""What keeps a JVM from exiting: a shutdown hook that does not end, or idle threads that are no daemons."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ddrshell.analysis.facts.waits import Waits
from ddrshell.javalib.blocking import OUTSIDE
from ddrshell.javalib.frameworks.requests import serves_request
from ddrshell.model.threads import JavaThread

DESTROYER = "DestroyJavaVM"  # The launcher's thread has a name that starts so once main has returned, on both VMs.
RUNS_HOOKS = "java.lang.ApplicationShutdownHooks.runHooks"
HOOK_NAME = re.compile(r"(?i)hook|shutdown")


class HeldExit(NamedTuple):
    """An exit that has begun and waits for a hook, or that cannot begin though the program has nothing left to do."""

    exiting: JavaThread | None  # that runs the hooks; None if the exit has not begun
    threads: Sequence[JavaThread]  # the hook and then each that it waits for; or the threads that are no daemons
    timed: bool = False


def held_exit(waits: Waits) -> HeldExit | None:
    for thread, frames in waits.frames.items():
        if not thread.virtual and any(frame.method.full_name == RUNS_HOOKS for frame in frames):
            return _by_hook(waits, thread)
    has_returned = any(thread.name.startswith(DESTROYER) for thread in waits.frames)
    return _by_idle_threads(waits) if has_returned else None


def _by_hook(waits: Waits, exiting: JavaThread) -> HeldExit | None:
    """Return the hook's chain of waits, unless the shutdown is still getting on."""
    chain = list(waits.graph.waits_for(exiting)) or _named_hooks(waits, exiting)[:1]
    while chain and (following := [t for t in waits.graph.waits_for(chain[-1]) if t not in chain]):
        chain.append(following[0])
    if not chain:
        return None
    kind, timed = waits.blocking(chain[-1])
    if chain[-1].state == "RUNNABLE" and (kind not in (*OUTSIDE, "listener", "selector") or kind.startswith("file")):
        return None
    is_timed = any(thread.state == "TIMED_WAITING" for thread in chain[:-1]) or (bool(timed) and kind != "sleep")
    at_work = (t for t in waits.others([exiting, *chain]) if _may_be_drained(waits, t, chain[-1]))
    if any(thread.state in ("RUNNABLE", "TIMED_WAITING") for thread in at_work) and (is_timed or kind != "monitor"):
        return None  # It may be waiting for their work to drain.
    return HeldExit(exiting, chain, is_timed)


def _may_be_drained(waits: Waits, other: JavaThread, waiter: JavaThread) -> bool:
    """Return whether a thread runs a task or a request, or works in the code or with the objects that a waiter has."""
    if waits.blocking(other).kind == "listener":
        return False
    if other in waits.pools or serves_request(waits.frames[other]):
        return True
    classes = {frame.method.class_name for frame in waits.own_frames(waiter)[:-1]}
    is_there = any(frame.method.class_name in classes for frame in waits.own_frames(other))
    return other in waits.work.working and (is_there or waits.reach.can_reach(other, waits.reach.in_call(waiter)))


def _named_hooks(waits: Waits, exiting: JavaThread) -> list[JavaThread]:
    """Return the threads that are called hooks, for a dump that does not say which thread is joined."""
    others = (thread for thread in waits.others([exiting]) if thread not in waits.pools)
    return [t for t in others if HOOK_NAME.search(f"{t.name} {waits.own_frames(t)[-1].method.full_name}")]


def _by_idle_threads(waits: Waits) -> HeldExit | None:
    """Return the threads that are no daemons, if all wait for work that nothing is going to give them."""
    keepers = [thread for thread, frames in waits.frames.items() if thread.daemon is False and frames]
    sources = set()
    for thread in keepers:
        pool = waits.pools.get(thread)
        if pool and not pool.is_busy(thread):
            if pool.is_scheduled and thread.state != "WAITING":
                return None  # A task is due later, and a program may live by its scheduler.
            sources.add(pool.pool)
        elif waits.blocking(thread) == ("empty queue", False) and waits.work.activities[thread] == "idle":
            sources.update(filter(None, [waits.queue_of(thread)]))
        else:
            return None
    lasting = [thread for thread in keepers if thread.state == "WAITING"]  # The others' keep-alive time will end them.
    if not lasting or any(waits.reach.scheduled_with(dict.fromkeys(waits.pools.values()), sources)):
        return None
    for other in waits.others(keepers):
        if serves_request(waits.frames[other]) or not sources.isdisjoint(waits.reach.at_hand(other)):
            return None
    return HeldExit(None, lasting)

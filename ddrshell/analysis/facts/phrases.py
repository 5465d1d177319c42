"""How waits and pools read, in findings and in commands alike."""

import re

from ddrshell.analysis.facts.data import Data, object_data, sentence, thread_data, threads_data
from ddrshell.analysis.locks.ownership import Awaited
from ddrshell.javalib.executors import Executor
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.text import counted, quoted

WANTED = {"class": "waiting for", "thread": "joining", "future": "waiting for", "carrier": "waiting for a carrier of"}
HELD = {"turn": "kept for", "class": "being initialised by", "thread": "which is", "future": "being computed by"}


def wanted_words(wait: Awaited) -> str:
    """Return the words between a thread and what it waits for."""
    return WANTED.get(wait.what, f"{wait.relation} on")


def held_words(wait: Awaited) -> str:
    """Return the words between what is waited for and the threads that hold it."""
    return HELD.get(wait.what, "held for reading by" if wait.readers else "held by")


def wait_data(thread: JavaThread, wait: Awaited) -> Data:
    """Return a sentence on what a thread waits for, and who holds that."""
    if wait.what == "thread" and wait.owner:
        return sentence("{} is joining {}", thread_data(thread), thread_data(wait.owner))
    wanted = sentence("{} is {} {}", thread_data(thread), wanted_words(wait), object_data(wait.lock))
    if wait.holders:
        return sentence("{}, {} {}", wanted, held_words(wait), threads_data(wait.holders))
    return sentence("{}, whose task is queued", wanted) if wait.what == "future" else wanted


def pool_name(pool: Executor) -> str:
    """Return the name of a pool's threads, with a star for the last number."""
    return re.sub(r"\d+(\D*)$", r"*\1", pool.workers[0].name) if len(pool.workers) > 1 else pool.workers[0].name


def pool_data(pool: Executor) -> Data:
    stand_in = f"pool at {pool.pool.address:#x}" if pool.pool.address else f"pool of {thread_data(pool.workers[0])}"
    return Data(f"pool {quoted(pool_name(pool))}", stand_in)


def queued_text(*pools: Executor) -> str:
    """Return the number of tasks that these pools have queued, in words."""
    known = [pool.queued for pool in pools if pool.queued is not None]
    return counted(sum(known), "task") if len(known) == len(pools) else "an unknown number of tasks"


def queue_remark(pool: Executor) -> str | None:
    """Return what was left out in reading a pool's queue, if anything was."""
    if not pool.pool.address:
        return "its limit and its queue are unknown, as the dump has no objects"
    if not pool.lists_tasks:
        return f"its tasks are unknown, as there is no reader for its queue, a {pool.queue.class_name}"
    tasks, drawn_from = pool.sample
    if len(tasks) == drawn_from:
        return None
    whole = "its" if drawn_from >= (pool.queued or 0) else "the first"
    return f"the kinds of task are those of a random {len(tasks):,} of {whole} {drawn_from:,}"

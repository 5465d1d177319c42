"""How an executor and its queue read in text."""

import re

from ddrshell.api import Case, Executor, JavaThread, counted, quoted


def name_pattern(thread: JavaThread) -> str:
    """With N for each number, hash or UUID."""
    return re.sub(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b(?=[a-f]*\d)[0-9a-f]{6,}\b|\d+", "N", thread.name)


def pool_name(pool: Executor) -> str:
    """Its threads' name, with the last number left open."""
    return re.sub(r"\d+(\D*)$", r"*\1", pool.workers[0].name) if len(pool.workers) > 1 else pool.workers[0].name


def pool_text(case: Case, pool: Executor) -> str:
    return f"pool {quoted(pool_name(pool))}" if case.with_data else f"pool at {pool.pool.address:#x}"


def queued_text(*pools: Executor) -> str:
    """Return the number of tasks that these pools have queued, in words."""
    known = [pool.queued for pool in pools if pool.queued is not None]
    return counted(sum(known), "task") if len(known) == len(pools) else "an unknown number of tasks"


def queue_remark(pool: Executor) -> str | None:
    """Return what was left out in reading its queue, if anything was."""
    if not pool.lists_tasks:
        return f"its tasks are unknown, as there is no reader for its queue, a {pool.queue.java_class.name}"
    tasks, drawn_from = pool.sample
    if len(tasks) == drawn_from:
        return None
    whole = "its" if drawn_from >= (pool.queued or 0) else "the first"
    return f"the kinds of task are those of a random {len(tasks):,} of {whole} {drawn_from:,}"

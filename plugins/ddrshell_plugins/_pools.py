"""How an executor is named."""

import re

from ddrshell.api import Case, Executor, JavaThread, quoted


def name_pattern(thread: JavaThread) -> str:
    """With N for each number, hash or UUID."""
    return re.sub(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b(?=[a-f]*\d)[0-9a-f]{6,}\b|\d+", "N", thread.name)


def pool_name(pool: Executor) -> str:
    """Its threads' name, with the last number left open."""
    return re.sub(r"\d+(\D*)$", r"*\1", pool.workers[0].name) if len(pool.workers) > 1 else pool.workers[0].name


def pool_text(case: Case, pool: Executor) -> str:
    return f"pool {quoted(pool_name(pool))}" if case.with_data else f"pool at {pool.pool.address:#x}"

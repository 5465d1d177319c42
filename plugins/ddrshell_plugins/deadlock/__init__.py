from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from ddrshell.api import JavaThread, Record, Service, Session, ShellError, caveat, counted, heading, note

from .._waits import monitor_caveats, world_stop_records
from . import graphviz, report

QUEUES = 5


def run(
    session: Session,
    *,
    queues: Annotated[int | None, f"how many of the longest lock queues to show; by default {QUEUES}"] = None,
    without: Annotated[Sequence[JavaThread], "suppose that this thread released its locks; may be repeated"] = (),
    dot: Annotated[Path | None, "also write the wait graph for Graphviz"] = None,
    overwrite: Annotated[bool, "replace that file if it exists"] = False,
) -> Iterator[Record]:
    """Explain a hang: deadlocks, abandoned locks and long queues.

    Cycles run over monitors, java.util.concurrent locks and read locks, class initialisation, join, futures, and the
    pools and carriers that tasks are queued for; each comes with the threads stuck behind it. Also shown: a lock whose
    owner has died, and a safepoint or exclusive VM access with the threads that have not answered.

    --without lists who could then proceed, supposing that each of those releases its own locks in turn. The rest of
    the report, and the graph, show what would remain.

    Example:
        !deadlock
        !deadlock --without main
        !deadlock --dot waits.dot
    """
    if queues is not None and queues < 0:
        raise ShellError(f"--queues {queues} is negative")
    graph = session.locks.graph()
    if without:
        yield from report.release_records(session, graph, list(dict.fromkeys(without)))
    deadlocked = {thread for deadlock in graph.deadlocks() for thread in deadlock.threads}
    if not deadlocked:
        among = " among java.util.concurrent's locks"
        if session.has(Service.MONITORS):
            among = session.problems.among("locks")
        yield note(f"No deadlock{' would remain' if without else ''}{among}.")
        yield caveat(f"Not followed: {graph.unfollowed}.")
    elif without:
        yield heading("What would remain:", "")
    yield from report.cycle_records(session, graph)
    yield from report.starvation_records(session, graph)
    yield from report.abandoned_records(session, graph)
    yield from world_stop_records(session)
    locks = [queue for queue in graph.queues if queue.wait.what in ("lock", "turn", "class")]
    others = [queue for queue in locks if not queue.wait.lost_owner and not deadlocked >= {*queue.threads}]
    shown = others[: session.scope.row_limit(QUEUES) if queues is None else queues]
    if shown:
        yield heading("Longest queues")
    yield from (report.queue_record(session, queue) for queue in shown)
    if rest := len(others) - len(shown):
        yield caveat(f"{counted(rest, 'shorter queue')} left out; --queues {len(others)} shows all.", omitted=rest)
    yield from monitor_caveats(session)
    if dot:
        with session.new_file(dot, overwrite) as file:
            file.write(graphviz.dot(graph).encode())
        yield note(f"Wrote {dot}; 'dot -Tsvg' draws it.")

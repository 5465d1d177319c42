"""The wait graph as records."""

from collections.abc import Iterator, Mapping, Sequence

from ddrshell.api import (
    Cycle,
    Fields,
    JavaThread,
    Pointer,
    Record,
    Service,
    Session,
    Starvation,
    WaitGraph,
    counted,
    heading,
    note,
    object_link,
    object_text,
    record,
    thread_link,
    thread_text,
)
from ddrshell.internal import Queue, held_words, queued_text, threads_text, wanted_words

from .._locks import INFERRED, wait_lines
from .._waits import thread_lines, where_lines

SHOWN_HOLDERS = 3
Owners = Mapping[JavaThread, JavaThread | None]  # whom each thread of a deadlock waits for


class UnblockedFields(Fields, kind="unblocked"):
    thread: JavaThread
    object: Pointer
    after: list[JavaThread]
    round: int


class DeadlockFields(Fields, kind="deadlock"):
    threads: list[JavaThread]
    waits: list[dict[str, object]]
    stuck: list[JavaThread]
    timed: bool


class AbandonedLockFields(Fields, kind="abandoned_lock"):
    object: Pointer
    lost_owner: str | None
    stuck: list[JavaThread]


class LockQueueFields(Fields, kind="lock_queue"):
    object: Pointer | None
    relation: str
    owner: JavaThread | None
    readers: list[JavaThread]
    threads: list[JavaThread]
    length: int


def release_records(session: Session, graph: WaitGraph, threads: Sequence[JavaThread]) -> Iterator[Record]:
    """Yield who could proceed if these threads released their locks, and leave in the graph only the rest."""
    releases = graph.release(threads)
    premise = f"If {threads_text(threads, session.scope)} released {'its' if len(threads) == 1 else 'their'} locks"
    if releases:
        yield heading(f"{premise}, {counted(len(releases), 'thread')} could proceed:")
    else:
        yield note(f"{premise}, no waiting thread could proceed{session.problems.among('locks')}.")
    for thread, (wait, _), round_ in releases:
        after = [holder for holder in wait.holders if holder not in threads]
        when = "at once"
        if after:
            when = f"once {threads_text(after, session.scope)} {'is' if len(after) == 1 else 'are'} done"
        lines = [f"  {thread_text(thread)}, {when}", f"    gets {object_text(wait.lock)}"]
        yield record(
            UnblockedFields(thread=thread, object=Pointer(wait.lock.address), after=after, round=round_), lines
        )
    yield heading()


def cycle_records(session: Session, graph: WaitGraph) -> Iterator[Record]:
    for number, cycle in enumerate(graph.cycles(), 1):
        lines = [f"Deadlock {number}: {counted(len(cycle.threads), 'thread')}"]
        owners = dict(zip(cycle.threads, [*cycle.threads[1:], cycle.threads[0]], strict=True))
        for thread, owner in owners.items():
            wait = graph.wanted[thread].wait
            lines += thread_lines(session, thread)
            lines.append(f"    {wanted_words(wait)} {object_text(wait.lock)}")
            lines.append(f"    {held_words(wait)} {thread_text(owner)}")
            if wait.is_inferred:
                lines.append(f"    {INFERRED}")
        yield from _deadlock_records(session, graph, cycle, owners, lines)


def starvation_records(session: Session, graph: WaitGraph) -> Iterator[Record]:
    for starved in graph.starvations():
        lines = [f"Starved pool: {counted(len(starved.threads), 'thread')}"]
        lines += [f"  {queued_text(pool)} queued in {object_text(pool.pool)}" for pool in starved.executors]
        for thread in starved.threads[: session.scope.text_limit(SHOWN_HOLDERS)]:
            lines += thread_lines(session, thread)
            lines += [f"  {line}" for line in wait_lines(graph.wanted[thread].wait, session.scope)]
        owners = {thread: graph.wanted[thread].wait.owner for thread in starved.threads}
        yield from _deadlock_records(session, graph, starved, owners, lines)


def _deadlock_records(
    session: Session, graph: WaitGraph, deadlock: Cycle | Starvation, owners: Owners, lines: list[str]
) -> Iterator[Record]:
    """Finish the lines of a deadlock with its timeout and the threads behind it, and yield its record."""
    if deadlock.timed:
        lines[0] += ", until a timeout ends it"
    if deadlock.stuck:
        lines.append(f"  stuck behind it: {threads_text(deadlock.stuck, session.scope)}")
    waits: list[dict[str, object]] = []
    for thread, owner in owners.items():
        wait = graph.wanted[thread].wait
        lock = Pointer(wait.lock.address) if wait.lock.address else None
        waits.append({"thread": thread, "relation": wait.relation, "object": lock, "owner": owner, "what": wait.what})
        if wait.is_inferred:
            waits[-1]["inferred"] = True
    fields = DeadlockFields(threads=list(owners), waits=waits, stuck=list(deadlock.stuck), timed=deadlock.timed)
    yield from (record(fields, lines), heading())


def abandoned_records(session: Session, graph: WaitGraph) -> Iterator[Record]:
    for queue in graph.abandoned():
        stuck = [*queue.threads, *graph.stuck_behind(queue.threads)]
        lines = [
            f"Abandoned lock: {object_text(queue.wait.lock)}",
            f"  held by {queue.wait.lost_owner}",
            f"  stuck behind it: {threads_text(stuck, session.scope)}",
        ]
        lock = Pointer(queue.wait.lock.address)
        yield record(AbandonedLockFields(object=lock, lost_owner=queue.wait.lost_owner, stuck=stuck), lines)
        yield heading()


def queue_record(session: Session, queue: Queue) -> Record:
    wait, holders = queue.wait, queue.wait.holders
    lines = [f"  {counted(len(queue.threads), 'thread')} {wanted_words(wait)} {object_text(wait.lock)}"]
    lines.append(f"    {threads_text(queue.threads, session.scope)}")
    for holder in holders[:SHOWN_HOLDERS]:
        lines.append(f"    {held_words(wait)} {thread_text(holder)} {holder.state}  {thread_link(holder)}")
        lines += where_lines(session, holder, " " * 6)
    if len(holders) > SHOWN_HOLDERS:
        lines.append(f"    and by {threads_text(holders[SHOWN_HOLDERS:], session.scope)}")
    if not holders and not session.has(Service.OBJECTS):
        lines.append("    the dump lists no owner")
    elif not holders:
        lines.append("    no thread owns it" if wait.relation == "blocked" else "    it names no owner")
    return record(
        LockQueueFields(
            object=object_link(wait.lock.address) if wait.lock.address else None,
            relation=wait.relation,
            owner=wait.owner,
            readers=list(wait.readers),
            threads=list(queue.threads),
            length=len(queue.threads),
        ),
        lines,
    )

"""The wait graph as records."""

from collections.abc import Iterator, Sequence

from ddrshell.api import (
    Awaited,
    Cycle,
    Fields,
    JavaThread,
    Pointer,
    Queue,
    Record,
    Service,
    Session,
    WaitGraph,
    counted,
    frame_text,
    heading,
    held_words,
    note,
    object_link,
    object_text,
    queued_text,
    record,
    telling_frame,
    thread_link,
    thread_text,
    threads_text,
    wanted_words,
)

from .._locks import wait_lines

SHOWN_HOLDERS = 3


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
    object: Pointer
    relation: str
    owner: JavaThread | None
    readers: list[JavaThread]
    threads: list[JavaThread]
    length: int


class WorldStopFields(Fields, kind="world_stop"):
    name: str
    reached: bool
    requester: str | None
    reason: str | None
    unanswered: list[JavaThread]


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
        yield _cycle_record(session, graph, number, cycle)
        yield heading()


def _cycle_record(session: Session, graph: WaitGraph, number: int, cycle: Cycle) -> Record:
    timed = ", until a timeout ends it" if cycle.timed else ""
    lines = [f"Deadlock {number}: {counted(len(cycle.threads), 'thread')}{timed}"]
    waits = []
    for thread, owner in zip(cycle.threads, [*cycle.threads[1:], cycle.threads[0]], strict=True):
        wait = graph.wanted[thread].wait
        lines += [f"  {thread_text(thread)}  {thread_link(thread)}", *_where(session, thread, "    ")]
        lines.append(f"    {wanted_words(wait)} {object_text(wait.lock)}")
        lines.append(f"    {held_words(wait)} {thread_text(owner)}")
        waits.append(_wait_fields(thread, wait, owner))
    if cycle.stuck:
        lines.append(f"  stuck behind it: {threads_text(cycle.stuck, session.scope)}")
    return record(
        DeadlockFields(threads=list(cycle.threads), waits=waits, stuck=list(cycle.stuck), timed=cycle.timed), lines
    )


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
        lines += _where(session, holder, " " * 6)
    if len(holders) > SHOWN_HOLDERS:
        lines.append(f"    and by {threads_text(holders[SHOWN_HOLDERS:], session.scope)}")
    if not holders and not session.has(Service.OBJECTS):
        lines.append("    the dump lists no owner")
    elif not holders:
        lines.append("    no thread owns it" if wait.relation == "blocked" else "    it names no owner")
    return record(
        LockQueueFields(
            object=object_link(wait.lock.address),
            relation=wait.relation,
            owner=wait.owner,
            readers=list(wait.readers),
            threads=list(queue.threads),
            length=len(queue.threads),
        ),
        lines,
    )


def starvation_records(session: Session, graph: WaitGraph) -> Iterator[Record]:
    for pools, threads, stuck, timed in graph.starvations():
        lines = [f"Starved pool: {counted(len(threads), 'thread')}{', until a timeout ends it' if timed else ''}"]
        lines += [f"  {queued_text(pool)} queued in {object_text(pool.pool)}" for pool in pools]
        waits = {thread: graph.wanted[thread].wait for thread in threads}
        for thread in threads[: session.scope.text_limit(SHOWN_HOLDERS)]:
            lines += [f"  {thread_text(thread)}  {thread_link(thread)}", *_where(session, thread, "    ")]
            lines += [f"  {line}" for line in wait_lines(waits[thread], session.scope)]
        if stuck:
            lines.append(f"  stuck behind it: {threads_text(stuck, session.scope)}")
        listed = [_wait_fields(thread, wait, wait.owner) for thread, wait in waits.items()]
        yield record(DeadlockFields(threads=list(threads), waits=listed, stuck=list(stuck), timed=timed), lines)
        yield heading()


def _wait_fields(thread: JavaThread, wait: Awaited, owner: JavaThread | None) -> dict[str, object]:
    lock = Pointer(wait.lock.address)
    return {"thread": thread, "relation": wait.relation, "object": lock, "owner": owner, "what": wait.what}


def world_stop_records(session: Session) -> Iterator[Record]:
    with session.problems.guard("whether the VM is stopping its threads"):
        if stop := session.locks.world_stop():
            status = "held" if stop.reached else "requested, not yet reached"
            lines = [f"{stop.name[0].upper()}{stop.name[1:]}: {status}"]
            lines += [f"  {label} {text}" for label, text in (("by", stop.requester), ("for", stop.reason)) if text]
            for thread in stop.unanswered:
                lines.append(f"  not answered by {thread_text(thread)}  {thread_link(thread)}")
                lines += _where(session, thread, "    ")
            yield record(
                WorldStopFields(
                    name=stop.name,
                    reached=stop.reached,
                    requester=stop.requester,
                    reason=stop.reason,
                    unanswered=list(stop.unanswered),
                ),
                lines,
            )
            yield heading()


def _where(session: Session, thread: JavaThread, indent: str) -> list[str]:
    frame = telling_frame(session.frames(thread))
    return [f"{indent}at {frame_text(frame)}"] if frame else []

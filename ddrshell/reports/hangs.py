"""The wait graph as records."""

from collections.abc import Iterator, Sequence

from ddrshell.describe import frame_text, object_link, object_text, thread_link, thread_text, threads_text
from ddrshell.jvm.hangs import Cycle, Queue, WaitGraph
from ddrshell.jvm.locking import Ownership
from ddrshell.jvm.objects import JavaObject
from ddrshell.jvm.threads import Frame, JavaThread
from ddrshell.records import Pointer, Record, heading, note, record
from ddrshell.text import counted

LIBRARY = ("java.", "jdk.", "sun.", "com.ibm.", "openj9.")
SHOWN_HOLDERS = 3


def release_records(graph: WaitGraph, threads: Sequence[JavaThread]) -> Iterator[Record]:
    """Leaves in the graph only what would still be stuck."""
    releases = graph.release(threads)
    premise = f"If {_names(graph, threads)} released {'its' if len(threads) == 1 else 'their'} locks"
    if releases:
        yield heading(f"{premise}, {counted(len(releases), 'thread')} could proceed:")
    else:
        yield note(f"{premise}, no waiting thread could proceed{graph.locking.problems.among('locks')}.")
    for thread, (wait, ownership, _), round_ in releases:
        after = [holder for holder in ownership.holders if holder not in threads]
        when = f"once {_names(graph, after)} {'is' if len(after) == 1 else 'are'} done" if after else "at once"
        lines = [f"  {thread_text(thread)}, {when}", f"    gets {_lock_text(graph, wait.object)}"]
        yield record("unblocked", lines, thread=thread, object=Pointer(wait.object), after=after, round=round_)
    yield heading()


def cycle_records(graph: WaitGraph) -> Iterator[Record]:
    for number, cycle in enumerate(graph.cycles(), 1):
        yield _cycle_record(graph, number, cycle)
        yield heading()


def _cycle_record(graph: WaitGraph, number: int, cycle: Cycle) -> Record:
    timed = ", until a timeout ends it" if cycle.timed else ""
    lines = [f"Deadlock {number}: {counted(len(cycle.threads), 'thread')}{timed}"]
    waits = []
    for thread, owner in zip(cycle.threads, [*cycle.threads[1:], cycle.threads[0]], strict=True):
        wait, ownership, _ = graph.wanted[thread]
        lines += [f"  {thread_text(thread)}  {thread_link(thread)}", *_where(graph, thread, "    ")]
        lines += [
            f"    {wait.relation} on {_lock_text(graph, wait.object)}",
            f"    {held_words(ownership)} {thread_text(owner)}",
        ]
        waits.append({"thread": thread, "relation": wait.relation, "object": Pointer(wait.object), "owner": owner})
    if cycle.stuck:
        lines.append(f"  stuck behind it: {_names(graph, cycle.stuck)}")
    return record(
        "deadlock", lines, threads=list(cycle.threads), waits=waits, stuck=list(cycle.stuck), timed=cycle.timed
    )


def abandoned_records(graph: WaitGraph) -> Iterator[Record]:
    for queue in graph.abandoned():
        stuck = [*queue.threads, *graph.stuck_behind(queue.threads)]
        lines = [
            f"Abandoned lock: {_lock_text(graph, queue.wait.object)}",
            f"  held by {queue.ownership.lost_owner}",
            f"  stuck behind it: {_names(graph, stuck)}",
        ]
        fields = {"object": Pointer(queue.wait.object), "lost_owner": queue.ownership.lost_owner, "stuck": stuck}
        yield record("abandoned_lock", lines, **fields)
        yield heading()


def queue_record(graph: WaitGraph, queue: Queue) -> Record:
    owner, wait = queue.ownership.owner, queue.wait
    lines = [f"  {counted(len(queue.threads), 'thread')} {wait.relation} on {_lock_text(graph, wait.object)}"]
    lines.append(f"    {_names(graph, queue.threads)}")
    holders = queue.ownership.holders
    for holder in holders[:SHOWN_HOLDERS]:
        lines.append(f"    {held_words(queue.ownership)} {thread_text(holder)} {holder.state}  {thread_link(holder)}")
        lines += _where(graph, holder, " " * 6)
    if len(holders) > SHOWN_HOLDERS:
        lines.append(f"    and by {_names(graph, holders[SHOWN_HOLDERS:])}")
    if not holders:
        lines.append("    no thread owns it" if wait.relation == "blocked" else "    it names no owner")
    fields = {"object": object_link(wait.object), "relation": wait.relation, "owner": owner}
    readers = list(queue.ownership.readers)
    return record(
        "lock_queue", lines, **fields, readers=readers, threads=list(queue.threads), length=len(queue.threads)
    )


def held_words(ownership: Ownership) -> str:
    return "held for reading by" if ownership.readers else "held by"


def world_stop_records(graph: WaitGraph) -> Iterator[Record]:
    vm = graph.locking.vm
    with vm.problems.guard("whether the VM is stopping its threads"):
        if stop := vm.locks.world_stop():
            lines = [
                f"{stop.name[0].upper()}{stop.name[1:]}: {'held' if stop.reached else 'requested, not yet reached'}"
            ]
            lines += [f"  {label} {text}" for label, text in (("by", stop.requester), ("for", stop.reason)) if text]
            for thread in stop.unanswered:
                lines.append(f"  not answered by {thread_text(thread)}  {thread_link(thread)}")
                lines += _where(graph, thread, "    ")
            yield record("world_stop", lines, **stop._asdict() | {"unanswered": list(stop.unanswered)})
            yield heading()


def _names(graph: WaitGraph, threads: Sequence[JavaThread]) -> str:
    return threads_text(threads, graph.locking.problems.scope)


def _lock_text(graph: WaitGraph, address: int) -> str:
    return object_text(JavaObject(graph.locking.vm.objects, address))


def _where(graph: WaitGraph, thread: JavaThread, indent: str) -> list[str]:
    """The application's innermost frame says more than the library's park()."""
    frames = graph.locking.vm.threads.frames(thread)
    own: Iterator[Frame] = (frame for frame in frames if not frame.method.owner.name.startswith(LIBRARY))
    frame = next(own, frames[0] if frames else None)
    return [f"{indent}at {frame_text(frame)}"] if frame else []

from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import JavaObject, Record, Session, ShellError, Strength, caveat, counted, note
from ddrshell.internal import Namesakes

from ._root_paths import gap_notes, inference_notes, merged_records, path_records, reachability_text

MAX_MERGED = 20_000


def run(
    session: Session,
    expression: Annotated[JavaObject | None, "an object"] = None,
    *,
    merge: Annotated[Namesakes | None, "instead, merge the paths to the live instances of this class"] = None,
    all_: Annotated[bool, "every step of a long path"] = False,
) -> Iterator[Record]:
    """Show why an object is alive: the shortest strong path from a root that lasts.

    A static field or another global root goes before a thread's own fields, and those before a frame's locals. If no
    path is strong, it shows the strongest path that there is, and says which soft, weak or phantom reference lies
    on it. Paths merge when they pass through the same classes in the same order.

    Example:
        !rootpath java.lang.System.out.charOut
        !rootpath --merge java.util.concurrent.ConcurrentHashMap
    """
    if merge and not expression:
        yield from _merged_path_records(session, merge, all_)
        yield from inference_notes(session)
        return
    if merge or not expression:
        raise ShellError("give either an object or --merge CLASS")
    yield from path_records(session, expression, whole=all_)
    if session.heap.strength(expression) != Strength.STRONG:
        yield note(f"{expression.address:#x} is {reachability_text(session, expression)}.")
        yield from gap_notes(session)
    else:
        yield from inference_notes(session)


def _merged_path_records(session: Session, classes: Namesakes, whole: bool) -> Iterator[Record]:
    instances = session.heap.instances(classes, live=True)
    sample = instances.sample(MAX_MERGED)
    yield from merged_records(session, session.heap.merged_paths(sample), whole)
    if len(sample) < len(instances):
        yield caveat(
            f"These counts are of a random sample: {len(sample):,} of {counted(len(instances), 'live instance')}."
        )
    if not instances:
        yield note(f"{classes[0].name} has no live instance{session.problems.among('objects')}.")

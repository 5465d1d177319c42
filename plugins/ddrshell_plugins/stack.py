from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Record, Session, ShellError, heading
from ddrshell.internal import RunningThreads

from ._stacks import KnownLines, stack_records


def run(
    session: Session,
    thread: Annotated[RunningThreads | None, "a name, id or address"] = None,
    *,
    all_: Annotated[bool, "every thread, virtual ones too"] = False,
    limit: Annotated[int | None, "at most this many frames of each"] = None,
) -> Iterator[Record]:
    """Show a thread's Java frames, innermost first.

    Inlined calls have frames of their own. Under each frame are the monitors that it entered; "needs" marks one that
    the thread is blocked on, or gave up to wait(). A frame that cannot be walked is reported, and ends only that stack.
    The address of a carrier's J9VMThread or JavaThread gives its virtual thread first, and then the carrier.

    Example:
        !stack main
        !stack --all --limit 5
    """
    if all_ == (thread is not None):
        raise ShellError("!stack takes either a thread or --all; '!threads' lists the threads")
    if limit is not None and limit < 0:
        raise ShellError(f"--limit {limit} is negative")
    known: KnownLines = {}
    for number, each in enumerate(thread or session.threads()):
        if number:
            yield heading()
        yield from stack_records(session, each, limit, known)

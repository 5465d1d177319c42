from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import JavaThread, Record, Session, ShellError, heading
from ddrshell.expressions.lookup import find_thread
from ddrshell.expressions.syntax import read_number
from ddrshell.native.unwinder import Unwinder
from ddrshell.reports.native_stacks import native_stack_records


def run(
    session: Session,
    thread: Annotated[str | None, "a name, id or address, or the kernel id of any thread"] = None,
    *,
    all_: Annotated[bool, "every thread, the VM's own too"] = False,
) -> Iterator[Record]:
    """Show a thread's native frames, with its Java frames among them.

    With no thread, it shows the one that took the signal. Frames are unwound by the libraries' own tables, from the
    core or from matching files. Where there are none, a frame found by frame pointer or by scanning is marked
    "(guessed)", and a line that starts with "..." says why frames are missing. `!modules` shows which files match.

    Example:
        !nativestack
        !nativestack main
        !nativestack --all
    """
    if all_ and thread is not None:
        raise ShellError("!nativestack takes either a thread or --all")
    unwinder = session.service(Unwinder)
    for number, each in enumerate(unwinder.threads() if all_ else [_chosen(session, unwinder, thread)]):
        if number:
            yield heading()
        with session.problems.guard(f"the native stack of {each if isinstance(each, int) else each.name}"):
            yield from native_stack_records(each, unwinder.stack(each))


def _chosen(session: Session, unwinder: Unwinder, word: str | None) -> JavaThread | int:
    if word is None:
        if not session.core.threads:
            raise ShellError("the core has no thread's registers; name a thread, or use --all")
        return unwinder.thread_of(next(iter(session.core.threads)))
    try:
        thread = find_thread(session.vm, word)
    except ShellError:
        if (number := read_number(word)) and number in session.core.threads:
            return unwinder.thread_of(number)
        raise
    if thread.virtual and thread.carrier is None:
        raise ShellError(f"the virtual thread '{word}' is not mounted, so it has no native stack; use !stack")
    return thread.carrier or thread

from collections.abc import Iterator
from typing import Annotated

from ddrshell.analysis.native.unwinder import Unwinder
from ddrshell.api import Record, Service, Session, ShellError, heading

from ._native_stacks import chosen_thread, native_stack_records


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
    for number, each in enumerate(unwinder.threads() if all_ else [chosen_thread(session.vm, unwinder, thread)]):
        if number:
            yield heading()
        with session.problems.guard(f"the native stack of {each if isinstance(each, int) else each.name}"):
            yield from native_stack_records(each, unwinder.stack(each), session.has(Service.THREADS))

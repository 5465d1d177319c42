from collections.abc import Iterator
from typing import Annotated

from ddrshell.analysis.crash.cause import Cause
from ddrshell.analysis.native.listed_stacks import listed_stack
from ddrshell.api import JavaThread, Record, Service, Session, ShellError, heading
from ddrshell.model.vm import Vm

from ._native_stacks import chosen_thread, knows_java, native_stack_records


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
    A crash log or a javacore gives the frames that the VM printed.

    Example:
        !nativestack
        !nativestack main
        !nativestack --all
    """
    if all_ and thread is not None:
        raise ShellError("!nativestack takes either a thread or --all")
    vm, cause = session.vm, session.service(Cause)
    vm.require(Service.NATIVE_STACKS)
    for number, each in enumerate(_all_threads(session) if all_ else [chosen_thread(vm, cause, thread)]):
        if number:
            yield heading()
        with session.problems.guard(f"the native stack of {each if isinstance(each, int) else each.name}"):
            stack = cause.unwinder.stack(each) if vm.has(Service.PROCESS) else listed_stack(vm.listed_stack(each))
            if not (stack.frames or stack.gap):
                stack.gap = (
                    f"{vm.kind.name} has frames only for the thread that failed"
                    if _is_other(vm, cause, each)
                    else "no frame is listed"
                )
            yield from native_stack_records(each, stack, knows_java(vm))


def _is_other(vm: Vm, cause: Cause, thread: JavaThread | int) -> bool:
    return vm.crash_report is not None and thread != (cause.platform_thread() or 0)


def _all_threads(session: Session) -> list[JavaThread | int]:
    vm, cause = session.vm, session.service(Cause)
    if vm.has(Service.PROCESS):
        return cause.unwinder.threads()
    failed = [cause.platform_thread() or 0] if vm.crash_report else []
    return list(dict.fromkeys([*failed, *vm.known_threads(), *vm.native_ids()]))

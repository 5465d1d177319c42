"""A native stack as records."""

from collections.abc import Iterator

from ddrshell.analysis.crash.cause import Cause
from ddrshell.analysis.expressions.lookup import find_thread
from ddrshell.analysis.native.unwinder import NativeFrame, NativeStack
from ddrshell.api import Fields, JavaThread, Pointer, Record, Service, ShellError, frame_text, heading, record
from ddrshell.internal import read_number
from ddrshell.model.vm import Vm

from ._stacks import thread_title

INDENT = " " * 7
PC_WIDTH = 14


class NativeFrameFields(Fields, kind="native_frame"):
    thread: JavaThread | None
    native_id: int | None
    depth: int
    frame_kind: str
    pc: Pointer | None
    sp: Pointer | None
    symbol: str | None
    offset: int | None
    module: str | None
    method: str | None
    line: int | None
    signal: str | None
    fault_address: Pointer | None
    guessed: bool


class NativeGapFields(Fields, kind="native_gap"):
    thread: JavaThread | None
    native_id: int | None
    message: str


def chosen_thread(vm: Vm, cause: Cause, word: str | None) -> JavaThread | int:
    """Return the platform thread or kernel id that a word names; by default the one that took the signal."""
    if not vm.has(Service.PROCESS):
        return _listed_thread(vm, cause, word)
    unwinder = cause.unwinder
    if word is None:
        if not vm.native_threads:
            raise ShellError("the core has no thread's registers; name a thread, or use --all")
        return unwinder.thread_of(next(iter(vm.native_threads)))
    try:
        thread = find_thread(vm, word)
    except ShellError:
        if (number := read_number(word)) and number in vm.native_threads:
            return unwinder.thread_of(number)
        raise
    if thread.virtual and thread.carrier is None:
        raise ShellError(f"the virtual thread '{word}' is not mounted, so it has no native stack; use !stack")
    return thread.carrier or thread


def _listed_thread(vm: Vm, cause: Cause, word: str | None) -> JavaThread | int:
    """Return the same in a dump that is text, where the thread that failed is 0 if it has no known id."""
    failed = cause.platform_thread()
    if word is None and not failed and not vm.crash_report:
        raise ShellError("no thread failed in this dump; name a thread, or use --all")
    if word is None or (isinstance(failed, int) and read_number(word) == failed):
        return failed or 0
    if (number := read_number(word)) and number in vm.native_ids():
        return number
    thread = find_thread(vm, word)
    return thread.carrier or thread


def knows_java(vm: Vm) -> bool:
    """Return whether a thread that is known only by its id is surely no Java thread."""
    return vm.crash_report.thread_type is not None if vm.crash_report else vm.has(Service.THREADS)


def native_stack_records(thread: JavaThread | int, stack: NativeStack, knows_java: bool = True) -> Iterator[Record]:
    """Yield the stack of a Java thread, or of another thread that is given by its kernel id."""
    java, kernel_id = (None, thread or None) if isinstance(thread, int) else (thread, thread.native_id)
    if java:
        yield heading(f"thread {kernel_id}  {thread_title(java)}" if kernel_id else thread_title(java))
    elif kernel_id is None:
        yield heading("the thread that failed")
    else:
        yield heading(f"thread {kernel_id}" + (", not a Java thread" if knows_java else ""))
    for depth, frame in enumerate(stack.frames):
        if frame.gap:
            yield _gap(java, kernel_id, frame.gap)
        name, method, info = frame.name, frame.java and frame.java.method, frame.signal and frame.signal.info
        module = name.module if name else None
        pc = "" if frame.pc is None else hex(frame.pc)
        sp = frame.registers.sp or (frame.java.sp if frame.java else None)
        yield record(
            NativeFrameFields(
                thread=java,
                native_id=kernel_id,
                depth=depth,
                frame_kind=_kind(frame),
                pc=None if frame.pc is None else Pointer(frame.pc),
                sp=None if sp is None else Pointer(sp),
                symbol=name.symbol if name and not (frame.java or frame.signal) else None,
                offset=name.offset if name and not frame.java else None,
                module=module.name if module else None,
                method=method.full_name if method else None,
                line=frame.java.line if frame.java else None,
                signal=info.name if info else None,
                fault_address=Pointer(info.fault_address) if info and info.fault_address is not None else None,
                guessed=frame.guessed,
            ),
            f"  {f'#{depth}':<4} {pc:<{PC_WIDTH}}  {_text(frame)}{' (guessed)' if frame.guessed else ''}",
        )
    if stack.gap:
        yield _gap(java, kernel_id, stack.gap)


def _gap(thread: JavaThread | None, kernel_id: int | None, reason: str) -> Record:
    return record(NativeGapFields(thread=thread, native_id=kernel_id, message=reason), f"{INDENT}... {reason}")


def _kind(frame: NativeFrame) -> str:
    if frame.java:
        return "native method" if frame.java.kind == "native" else frame.java.kind
    if frame.signal:
        return "signal"
    return "stub" if frame.name and not frame.name.module else "function"


def _text(frame: NativeFrame) -> str:
    if frame.signal:
        return f"<handler called for {frame.signal.info or 'a signal'}>"
    if java := frame.java:
        note = f" [{java.kind}{', approximate' if java.approximate else ''}]"
        return frame_text(java) + ("" if java.kind == "native" else note)
    name = frame.name
    if name is None:
        return "no symbol" if frame.dump_line else "not in any code"
    return f"{name.brief} [{name.module.name}]" if name.module and name.symbol else str(name)

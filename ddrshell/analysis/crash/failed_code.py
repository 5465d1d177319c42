"""Who called the code that failed. The C library and Unsafe only use the addresses that they are given."""

import re
from collections.abc import Sequence
from itertools import dropwhile, takewhile
from typing import Literal, NamedTuple

from ddrshell.analysis.crash import owners
from ddrshell.analysis.crash.cause import Cause
from ddrshell.analysis.crash.faults import FaultKind, fault_kind
from ddrshell.analysis.native.unwinder import NativeFrame
from ddrshell.javalib.frames import is_library, relevant_frame
from ddrshell.model.code import Compilation
from ddrshell.model.incident import Trap
from ddrshell.model.services import Service
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.model.vm import Vm

Route = Literal["Unsafe", "foreign function", "JNI", "copy stub", "library load"]
Owner = Literal["native library", "JDK library", "Java code", "compiled Java", "compiler", "collector", "VM"]

# Unsafe also parks threads and defines classes, and for a crash there its caller is not to blame.
UNSAFE_ACCESS = re.compile(
    r"(sun\.misc\.Unsafe|jdk\.internal\.misc\.(Unsafe|ScopedMemoryAccess))\."
    r"(get|put|copy|setMemory|compareAnd|weakCompareAnd|(free|reallocate)(DBB)?Memory)"
)
JNA = "com.sun.jna."  # It calls foreign functions, and despite its name is not the JDK's.
DOWNCALL = re.compile(r"(jdk|openj9)\.internal\.foreign\.abi\.\w*Downcall(Stub|Handler)")


class FailedCode(NamedTuple):
    """The code that failed, and its callers. Native code is given by its symbol and library.

    Internal, and may change: code_line, in_allocator, innermost_line, is_driver, library_symbol, methods, operation.
    """

    innermost: str | None = None
    in_runtime_library: bool = False  # The innermost frame is in libc or its like.
    raised: str | None = None  # the signal, if the thread sent it to itself
    code: str | None = None  # the innermost frame that is in no runtime library
    code_java: Frame | None = None  # the same, if it is a Java frame
    library: str | None = None  # the innermost frame in a library that is not the VM's either
    library_symbol: str | None = None
    library_file: str | None = None
    route: Route | None = None
    entry: Frame | None = None  # the innermost Java frame
    caller: Frame | None = None  # the innermost Java frame of the program that is not a native method
    is_compiled: bool = False  # The failing instruction is in a compiled Java method.
    unsafe_calls: Sequence[str] = ()  # that this method makes
    compilation: Compilation | None = None  # that the thread was working on
    exclusion: str | None = None  # the option that leaves either method uncompiled
    owner: Owner | None = None  # whose code is to be looked at; None if the frames do not tell
    fault: FaultKind | None = None
    in_allocator: bool = False  # The innermost frame is in malloc or free.
    is_driver: bool = False  # `library` is a graphics driver.
    operation: tuple[str, int] | None = None  # the VM operation that the thread ran, with its line in a text
    methods: Sequence[str] = ()  # the names of its Java methods, which are not the program's data
    innermost_line: int | None = None  # where a text lists `innermost`
    code_line: int | None = None  # and `library`, or else `code`


def failed_code_of(vm: Vm, cause: Cause) -> FailedCode:
    trap, frames, compilation = cause.incident().trap, cause.frames().frames, cause.compilation()
    outside = list(dropwhile(_in_runtime_library, frames))
    code, java = next(iter(outside), None), [frame.java for frame in frames if frame.java]
    # A scan may find a stale return address, so a guess counts only as the runtime library's direct caller.
    native = [frame for frame in takewhile(lambda frame: not frame.java, outside) if frame is code or not frame.guessed]
    library = next((frame for frame in native if _in_other_library(vm, frame)), None)
    failed_in_vm = bool(frames) and _library_of(frames[0]).startswith(vm.own_libraries)
    route = _route(java, is_in_vm=failed_in_vm and library is None)
    if code and owners.UNSAFE_FUNCTION.match(_symbol_of(code)):
        route = "Unsafe"
    elif not route and frames and _is_copy_stub(frames[0]):
        route = "copy stub"
    elif java and owners.LOADS_LIBRARY.match(java[0].method.full_name) and not failed_in_vm:
        route = route if library and not owners.JDK_LIBRARY.match(_library_of(library)) else "library load"
    fault = fault_kind(vm, trap) if trap else None
    name = frames[0].name if frames else None
    if fault and fault.kind == "wild jump" and name and not name.module:  # The VM generated code there.
        fault, route, library = fault._replace(kind="protected code"), None, None
    symbol = _symbol_of(frames[0]) if frames else ""
    is_raised = bool(
        trap
        and not (fault and fault.kind == "timeout")
        and (trap.info.code_name == "SI_TKILL" or owners.RAISES.match(symbol))
    )
    is_compiled = bool(code and code.java and code.java.kind in ("compiled", "inlined"))
    calls, method = [], compilation.method if compilation else None
    if is_compiled and not route:
        method = next((frame.method for frame in java if frame.kind == "compiled"), None)
        with vm.problems.guard(f"the bytecodes of {java[0].method.full_name}"):
            calls = _unsafe_calls(vm, java[0]) if vm.has(Service.CODE) else []
    culprit = library or code
    failed = FailedCode(
        innermost=_code_text(frames[0], trap) if frames else None,
        in_runtime_library=len(outside) < len(frames),
        raised=trap.info.name if trap and is_raised else None,
        code=_code_text(code, trap) if code else None,
        code_java=code.java if code else None,
        library=_code_text(library, trap) if library else None,
        library_symbol=library.name.symbol if library and library.name else None,
        library_file=_library_of(library) if library else None,
        route=route,
        entry=next(iter(java), None),
        caller=relevant_frame([frame for frame in java if frame.kind != "native"]),
        is_compiled=is_compiled,
        unsafe_calls=calls,
        compilation=compilation,
        exclusion=vm.exclusion(method) if method else None,
        fault=None if is_raised else fault,
        in_allocator=len(outside) < len(frames) and bool(owners.ALLOCATES.match(symbol)),
        is_driver=bool(library and owners.GRAPHICS_DRIVER.match(_library_of(library))),
        operation=vm.crash_report.operation if vm.crash_report else None,
        methods=[each.full_name for each in (method, *(frame.method for frame in java)) if each],
        innermost_line=frames[0].dump_line if frames else None,
        code_line=culprit.dump_line if culprit and culprit.name else None,
    )
    return failed._replace(owner=_owner(vm, cause, failed, native))


def _owner(vm: Vm, cause: Cause, failed: FailedCode, native: Sequence[NativeFrame]) -> Owner | None:
    """Return whose code it is. `native` has the frames from the runtime library's caller to the first Java frame."""
    if failed.compilation:
        return "compiler"
    if failed.route in ("Unsafe", "copy stub"):
        return "Java code" if failed.entry or failed.route == "Unsafe" else None
    if failed.fault and failed.fault.kind == "protected code":
        return "VM"
    if failed.library_file and failed.route != "library load":
        return "JDK library" if owners.JDK_LIBRARY.match(failed.library_file) else "native library"
    if failed.route:
        return "native library"
    if failed.code_java:
        if failed.code_java.kind == "native":
            return "JDK library"
        return "compiled Java" if failed.is_compiled else "Java code"
    thread, report = cause.platform_thread(), vm.crash_report
    source = cause.incident().source or ""
    symbols = [_symbol_of(frame) for frame in (native[:1] if failed.entry or failed.operation else native)]
    if symbols and owners.FAILED_CHECK.match(symbols[0]):
        return "compiled Java"
    if isinstance(thread, JavaThread) and owners.COMPILER_THREAD.match(thread.name):
        return "compiler"
    if (
        any(map(owners.COLLECTOR_FUNCTION.match, symbols))
        or owners.COLLECTOR_SOURCE.match(source)
        or (report and owners.COLLECTOR_THREAD.match(report.thread_type or ""))
        or (failed.operation and owners.COLLECTOR_OPERATION.match(failed.operation[0]))
    ):
        return "collector"
    if not isinstance(thread, JavaThread) and (
        any(map(owners.COMPILER_FUNCTION.match, symbols)) or owners.COMPILER_SOURCE.match(source)
    ):
        return "compiler"
    name = native[0].name if native else None
    if source or (
        name and (name.kind in ("stub", "interpreter") or _library_of(native[0]).startswith(vm.own_libraries))
    ):
        return "VM"
    return "JDK library" if failed.entry and failed.entry.kind == "native" else None


def _code_text(frame: NativeFrame, trap: Trap | None) -> str:
    name = frame.name
    symbol = name.symbol if name else None
    if not symbol and trap and frame.pc == trap.registers.pc:
        symbol = trap.symbol
    elif name and name.kind == "symbol":
        symbol = name._replace(offset=0).brief
    if name and not symbol and frame.dump_line:  # With no symbol, the offset is what others' reports can be found by.
        return str(name)
    text = " of ".join(filter(None, [symbol, _library_of(frame)]))
    return (text or "no known code") + (" (guessed)" if frame.guessed else "")


def _in_runtime_library(frame: NativeFrame) -> bool:
    return bool(owners.RUNTIME_LIBRARY.match(_library_of(frame))) or _is_copy_stub(frame)


def _is_copy_stub(frame: NativeFrame) -> bool:
    return bool(frame.name and frame.name.kind == "stub" and owners.COPY_STUB.search(frame.name.name))


def _symbol_of(frame: NativeFrame) -> str:
    return frame.name.name if frame.name and frame.name.kind == "symbol" else ""


def _unsafe_calls(vm: Vm, frame: Frame) -> list[str]:
    """Return the memory accesses of Unsafe that a frame's method calls. A compiler inlines them without a frame."""
    constants = (code.constant for code in vm.code.bytecodes(frame.method) if code.name.startswith("invoke"))
    names = (str(constant.value).partition("(")[0].replace("/", ".") for constant in constants if constant)
    return list(dict.fromkeys(filter(UNSAFE_ACCESS.match, names)))


def _route(java: Sequence[Frame], is_in_vm: bool) -> Route | None:
    """Return how Java code reached the failure, or None if that is the VM's own work."""
    if not java:
        return None
    if UNSAFE_ACCESS.match(java[0].method.full_name):
        return "Unsafe"
    if is_in_vm:
        return None
    if java[0].method.class_name.startswith(JNA):
        return "foreign function"
    classes = (frame.method.class_name for frame in java)
    if DOWNCALL.match(next((owner for owner in classes if not owner.startswith("java.lang.invoke.")), "")):
        return "foreign function"
    if java[0].kind == "native" and not is_library(java[0]):
        return "JNI"
    return None


def _in_other_library(vm: Vm, frame: NativeFrame) -> bool:
    library = _library_of(frame)
    return bool(library) and not library.startswith(vm.own_libraries) and not _in_runtime_library(frame)


def _library_of(frame: NativeFrame) -> str:
    return frame.name.module.name if frame.name and frame.name.module else ""

"""Who called the code that failed. The C library and Unsafe only use the addresses that they are given."""

import re
from collections.abc import Sequence
from itertools import dropwhile, takewhile
from typing import Literal, NamedTuple

from ddrshell.analysis.native.unwinder import NativeFrame
from ddrshell.javalib.plumbing import is_library, telling_frame
from ddrshell.model.threads import Frame
from ddrshell.model.vm import Vm

Route = Literal["Unsafe", "foreign function", "JNI"]

# The C and C++ runtimes, the dynamic linker, and the allocators that are preloaded in place of libc's.
RUNTIME_LIBRARY = re.compile(
    r"(libc|libm|libdl|librt|libpthread|libgcc_s|libstdc\+\+|ld|ld64|libjemalloc|libtcmalloc\w*|libmimalloc)[-.]"
    r"|\[vdso\]"
)
# Unsafe also parks threads and defines classes, and for a crash there its caller is not to blame.
UNSAFE_ACCESS = re.compile(
    r"(sun\.misc\.Unsafe|jdk\.internal\.misc\.(Unsafe|ScopedMemoryAccess))\."
    r"(get|put|copy|setMemory|compareAnd|weakCompareAnd|(free|reallocate)(DBB)?Memory)"
)
DOWNCALL = re.compile(r"(jdk|openj9)\.internal\.foreign\.abi\.\w*Downcall(Stub|Handler)")


class Callers(NamedTuple):
    code: NativeFrame | None  # the innermost frame that is not in a runtime library
    library: NativeFrame | None  # the innermost in a library that is neither a runtime library nor the VM's
    route: Route | None  # how Java code reached the failure; None if it is the VM's own work
    entry: Frame | None  # the innermost Java frame
    java: Frame | None  # the innermost Java frame of the program that is not a native method


def callers_in(vm: Vm, frames: Sequence[NativeFrame]) -> Callers:
    """Return the callers in a stack that starts at the failure."""
    outside = list(dropwhile(in_runtime_library, frames))
    code = next(iter(outside), None)
    # A scan may find a stale return address, so a guess counts only as the runtime library's direct caller.
    native = [frame for frame in takewhile(lambda frame: not frame.java, outside) if frame is code or not frame.guessed]
    library = next((frame for frame in native if _in_other_library(vm, frame)), None)
    java = [frame.java for frame in frames if frame.java]
    failed_in_vm = bool(frames) and _library_of(frames[0]).startswith(vm.own_libraries)
    route = _route(java, is_in_vm=failed_in_vm and library is None)
    caller = telling_frame([frame for frame in java if frame.kind != "native"])
    return Callers(code, library, route, next(iter(java), None), caller)


def in_runtime_library(frame: NativeFrame) -> bool:
    return bool(RUNTIME_LIBRARY.match(_library_of(frame)))


def unsafe_calls(vm: Vm, frame: Frame) -> list[str]:
    """Return the memory accesses of Unsafe that a frame's method calls. A compiler inlines them without a frame."""
    constants = (code.constant for code in vm.code.bytecodes(frame.method) if code.name.startswith("invoke"))
    names = (str(constant.value).partition("(")[0].replace("/", ".") for constant in constants if constant)
    return list(dict.fromkeys(filter(UNSAFE_ACCESS.match, names)))


def _route(java: Sequence[Frame], is_in_vm: bool) -> Route | None:
    if not java:
        return None
    if UNSAFE_ACCESS.match(java[0].method.full_name):
        return "Unsafe"
    if is_in_vm:
        return None
    owners = (frame.method.class_name for frame in java)
    if DOWNCALL.match(next((owner for owner in owners if not owner.startswith("java.lang.invoke.")), "")):
        return "foreign function"
    if java[0].kind == "native" and not is_library(java[0]):
        return "JNI"
    return None


def _in_other_library(vm: Vm, frame: NativeFrame) -> bool:
    library = _library_of(frame)
    return bool(library) and not library.startswith(vm.own_libraries) and not in_runtime_library(frame)


def _library_of(frame: NativeFrame) -> str:
    return frame.name.module.name if frame.name and frame.name.module else ""

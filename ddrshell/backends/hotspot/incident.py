"""The first fatal error, as the top of an hs_err file has it. It is found by its shape, so libjvm needs no symbols.

From JDK 9 these are static variables, which GCC lays out as: size, line, file, (a flag), context, siginfo, pc,
thread, (padding), a buffer for the detail, message, id. On CPUs where GCC reaches variables from an anchor, it
lays them out in the order of their use. In JDK 8 a static pointer leads to an object on a stack.

Source: utilities/vmError.hpp, and VMErrorType in utilities/debug.hpp, JDK 8 to 25.
"""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ddrshell.backends.hotspot.libjvm import Libjvm
from ddrshell.backends.hotspot.threads.platform import FindNativeThread, native_id_of
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.incident import Incident, Reason, Trap
from ddrshell.plumbing.errors import Damaged, Fault
from ddrshell.target.memory import WORD
from ddrshell.target.process import Target
from ddrshell.target.signals import context_at

INTERNAL_ERROR = 0xE0000000  # Any lower id is a signal's number.
JAVA_HEAP_ERROR = 0xE0000004
LAST_ERROR = 0xE000000F  # Releases add kinds, as JDK 25 has one for a compiler's memory limit.
FAILED_CALLS = {0xE0000001: "malloc", 0xE0000002: "mmap", 0xE0000003: "mprotect"}
JAVA_MEMORY_PREFIX = "OutOfMemory encountered: "
IDS = (*range(4, 32), *range(INTERNAL_ERROR, LAST_ERROR + 1))
DETAIL_SIZE = 1024
WORDS_BEFORE_DETAIL = 11
OBJECT = struct.Struct("=I4x7Qi20xQ")
# From the id: file, line, message, the first byte of the detail, one place for the thread, size, siginfo, context,
# and the other place for the thread. As in JDK 17 and 25 on AArch64, and 17 on ppc64le.
ANCHORED = struct.Struct("=I12xQi4xQ8xB1031xQ8xQ2000xQQQ")
ANCHORED_DETAIL = 48  # the offset of the detail in that
MAX_LINE = 100_000
MAX_DEPTH = 1 << 20


class FirstError(NamedTuple):
    address: int
    id: int
    message: int  # this and the next two point to text, or are null
    detail: int
    file: int = 0
    line: int = 0
    thread: int = 0
    context: int = 0
    size: int = 0  # of the allocation that failed


def _from_statics(libjvm: Libjvm) -> FirstError | None:
    """Return the error from VMError's static variables, in either of their layouts."""
    ids = re.compile(b"|".join(re.escape(libjvm.memory.order.bytes_of(number, 4)) for number in IDS))
    for start, data in _variables(libjvm):
        for match in ids.finditer(data, DETAIL_SIZE + (WORDS_BEFORE_DETAIL + 1) * WORD):
            if match.start() % WORD == 0 and (error := _statics_at(libjvm, start + match.start())):
                return error
        for match in ids.finditer(data, 0, max(len(data) - ANCHORED.size, 0)):
            if match.start() % WORD == 0 and (error := _anchored_at(libjvm, start + match.start())):
                return error
    return None


def _from_object(libjvm: Libjvm) -> FirstError | None:
    """Return the error from JDK 8's VMError object, which counts only while it is in the live part of a stack."""
    tops = sorted(thread.registers.sp for thread in libjvm.target.threads.values())
    for _, data in _variables(libjvm):
        for address in sorted(set(libjvm.memory.order.words(data))):
            below = bisect_right(tops, address)
            if not below or address - tops[below - 1] > MAX_DEPTH or address % WORD:
                continue
            with suppress(Damaged):
                content = libjvm.memory.order.of(OBJECT).unpack(libjvm.memory.read(address, OBJECT.size))
                number, message, detail, thread, _, info, context, file, line, size = content
                if _is_signal(libjvm.target, number, context, info):
                    return FirstError(address, number, 0, 0, thread=thread, context=context)
                if INTERNAL_ERROR <= number <= LAST_ERROR and _is_source_line(libjvm, file, line):
                    return FirstError(address, number, message, detail, file, line, thread, size=size)
    return None


def _statics_at(libjvm: Libjvm, address: int) -> FirstError | None:
    memory = libjvm.memory
    number, detail = memory.u32(address), address - WORD - DETAIL_SIZE
    words = memory.words(detail - WORDS_BEFORE_DETAIL * WORD, WORDS_BEFORE_DETAIL)
    if number < INTERNAL_ERROR:
        for at in range(len(words) - 3):
            if _is_signal(libjvm.target, number, words[at], words[at + 1]):
                return FirstError(address, number, 0, 0, thread=words[at + 3], context=words[at])
        return None
    # The id alone proves nothing: 0xe0000000 is also where a heap of 512 MB starts.
    message = memory.u64(address - WORD)
    text, _, rest = memory.read(detail, DETAIL_SIZE).partition(b"\0")
    if any(rest) or not (text or message in libjvm):
        return None
    for at in range(2, len(words) - 4):
        if _is_source_line(libjvm, words[at], line := memory.order.leading(words[at - 1])):
            thread = next((word for word in reversed(words[at + 4 :]) if word), 0)
            return FirstError(address, number, message, detail, words[at], line, thread, size=words[at - 2])
    return None


def _anchored_at(libjvm: Libjvm, address: int) -> FirstError | None:
    content = libjvm.memory.order.of(ANCHORED).unpack(libjvm.memory.read(address, ANCHORED.size))
    number, file, line, message, has_detail, early, size, info, context, late = content
    thread = early if early and early not in libjvm else late
    if _is_signal(libjvm.target, number, context, info):
        return FirstError(address, number, 0, 0, thread=thread, context=context)
    has_text = has_detail or message in libjvm
    if number >= INTERNAL_ERROR and has_text and _is_source_line(libjvm, file, line):
        return FirstError(address, number, message, address + ANCHORED_DETAIL, file, line, thread, size=size)
    return None


def _is_signal(target: Target, number: int, context: int, info: int) -> bool:
    """Return whether a signal's context is there. The kernel puts the siginfo_t, number first, beside it."""
    if 0 < number < 64 and context and info:
        with suppress(Damaged):
            is_beside = info == target.arch.signal_info_at(target.memory.words, context)
            return is_beside and target.memory.u32(info) == number
    return False


def _is_source_line(libjvm: Libjvm, file: int, line: int) -> bool:
    return file in libjvm and 0 < line < MAX_LINE


def _variables(libjvm: Libjvm) -> Iterator[tuple[int, bytes]]:
    """Yield the library's zero-initialised data. Raise Fault if the core lacks it, as nothing is ruled out then."""
    for segment in libjvm.module.segments:
        if "w" in segment.permissions and segment.zeroed < segment.end:
            start = segment.zeroed & -WORD
            yield start, libjvm.memory.read(start, (segment.end - segment.zeroed) & -WORD)


def incident(types: VmStructs, libjvm: Libjvm, native_thread: FindNativeThread) -> Incident | None:
    found = libjvm.searched("first error", lambda: _from_statics(libjvm) or _from_object(libjvm))
    if found is None:
        return None
    error = FirstError(*found)
    evidence, native_id = [f"the VM's record of its first error, at {error.address:#x}"], None
    with suppress(Damaged):
        if native_thread(recorded := native_id_of(types, error.thread)):
            native_id = recorded
    if error.context:
        context = context_at(libjvm.target, error.context)
        if context.info is None:
            raise Damaged(f"the signal context at {error.context:#x} describes no signal", error.context)
        evidence.append(f"the signal context that it points to, at {error.context:#x}")
        trap = Trap(context.info, context.registers, context.address)
        return Incident(Reason.CRASH, evidence, native_id=native_id, trap=trap)

    def text(address: int) -> str:
        try:
            return types.memory.c_string(address).strip() if address else ""
        except Fault:
            if libjvm.target.modules.at(address) is not libjvm.module:
                raise
            evidence.append(f"its text at {address:#x} is in libjvm.so, which is not at hand")
            return ""

    summary, detail, file = text(error.message), text(error.detail), text(error.file)
    reason = Reason.FATAL_ERROR
    message = ": ".join(part for part in (summary, detail) if part not in ("", "fatal error"))
    if call := FAILED_CALLS.get(error.id):
        reason, message = Reason.NATIVE_MEMORY, f"{call} of {error.size:,} bytes failed: {message}".removesuffix(": ")
    elif error.id == JAVA_HEAP_ERROR or message.startswith(JAVA_MEMORY_PREFIX):
        reason, message = Reason.JAVA_MEMORY, message.removeprefix(JAVA_MEMORY_PREFIX)
    elif message.startswith(("assert(", "guarantee(")):
        reason = Reason.ASSERTION
    source = f"{file.rpartition('/')[2]}:{error.line}" if file else None
    return Incident(reason, evidence, message or None, source, native_id)

"""What the kernel leaves on a stack when it runs a signal handler: a ucontext_t, then a siginfo_t."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from ddrshell.dump.memory import WORD, Memory
from ddrshell.dump.signal_numbers import SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, signal_name
from ddrshell.dump.x86 import Registers

REGISTERS_OFFSET, INFO_OFFSET = 40, 304
SAVED = (*(f"r{n}" for n in range(8, 16)), "rdi", "rsi", "rbp", "rbx", "rdx", "rax", "rcx", "rsp", "rip", "eflags")
SEGMENTS, FPU_STATE = 18, 23  # words from the first register
USER_CODE_SEGMENT = 0x33
MAX_FPU_DISTANCE = 1024
INFO = struct.Struct("<iii4xQ")
SENT = {0: "SI_USER", -1: "SI_QUEUE", -2: "SI_TIMER", -6: "SI_TKILL", 128: "SI_KERNEL"}
FAULTS: dict[int, tuple[str, ...]] = {  # by si_code, from 1
    SIGSEGV: ("SEGV_MAPERR", "SEGV_ACCERR", "SEGV_BNDERR", "SEGV_PKUERR"),
    SIGBUS: ("BUS_ADRALN", "BUS_ADRERR", "BUS_OBJERR", "BUS_MCEERR_AR", "BUS_MCEERR_AO"),
    SIGILL: ("ILL_ILLOPC", "ILL_ILLOPN", "ILL_ILLADR", "ILL_ILLTRP", "ILL_PRVOPC", "ILL_PRVREG"),
    SIGFPE: ("FPE_INTDIV", "FPE_INTOVF", "FPE_FLTDIV", "FPE_FLTOVF", "FPE_FLTUND", "FPE_FLTRES", "FPE_FLTINV"),
    SIGTRAP: ("TRAP_BRKPT", "TRAP_TRACE"),
}


class SignalInfo(NamedTuple):
    number: int
    code: int
    fault_address: int | None  # None unless the CPU raised it
    sender: int | None  # the process that sent it, if one did

    @property
    def name(self) -> str:
        return signal_name(self.number)

    @property
    def code_name(self) -> str:
        causes = FAULTS.get(self.number, ())
        return causes[self.code - 1] if 0 < self.code <= len(causes) else SENT.get(self.code, f"code {self.code}")

    def __str__(self) -> str:
        text = f"{self.name} ({self.code_name})"
        if self.fault_address is not None:
            return f"{text} at address {self.fault_address:#x}"
        return text if self.sender is None else f"{text} from process {self.sender}"


class SignalContext(NamedTuple):
    address: int  # of the ucontext_t
    registers: Registers  # of the interrupted code
    info: SignalInfo | None  # The kernel fills it in only for a handler that asked.


def signal_info(data: bytes) -> SignalInfo | None:
    """From the bytes of a siginfo_t, such as those of the core's own note. None if they are not one."""
    if len(data) < INFO.size:
        return None
    number, error, code, detail = INFO.unpack_from(data)
    if not 0 < number <= 64 or error or not -64 <= code <= 128:
        return None
    is_fault = number in FAULTS and code > 0 and code not in SENT
    return SignalInfo(number, code, detail if is_fault else None, detail & 0xFFFFFFFF if code in (0, -1, -6) else None)


def context_at(memory: Memory, address: int) -> SignalContext:
    registers = dict(zip(SAVED, memory.words(address + REGISTERS_OFFSET, len(SAVED)), strict=True))
    return SignalContext(address, registers, signal_info(memory.read(address + INFO_OFFSET, INFO.size)))


def apparent_contexts(memory: Memory, stack: range) -> Iterator[SignalContext]:
    """What looks like a signal's context in a part of a stack. It may be left over from a signal long handled."""
    words = memory.words(stack.start, len(stack) // WORD)
    for index in range(REGISTERS_OFFSET // WORD, len(words) - FPU_STATE):
        if words[index + SEGMENTS] & 0xFFFF == USER_CODE_SEGMENT:
            address = stack.start + index * WORD - REGISTERS_OFFSET
            if INFO_OFFSET < words[index + FPU_STATE] - address < MAX_FPU_DISTANCE:
                yield context_at(memory, address)

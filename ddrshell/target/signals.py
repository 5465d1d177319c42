"""What the kernel leaves on a stack when it runs a signal handler: a ucontext_t, then a siginfo_t."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ddrshell.arch.byte_order import ByteOrder
from ddrshell.arch.cpu import Registers
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD
from ddrshell.target.process import Target
from ddrshell.target.signal_numbers import SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, signal_name

INFO = "iii4xQ"  # the start of a siginfo_t: si_signo, si_errno, si_code, and si_addr or si_pid
INFO_SIZE = 24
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
    label: str | None = None  # its name in a text, which may be of a system that has other numbers
    code_label: str = ""  # likewise of the code; empty if the text has none

    @property
    def name(self) -> str:
        return self.label or signal_name(self.number)

    @property
    def code_name(self) -> str:
        if self.label:
            return self.code_label
        causes = FAULTS.get(self.number, ())
        return causes[self.code - 1] if 0 < self.code <= len(causes) else SENT.get(self.code, f"code {self.code}")

    @property
    def sending(self) -> str:
        """Return the words for a signal that another process sent."""
        sender = f"process {self.sender}" if self.sender else "a process outside its container"
        return f"{sender} sent {self.name}, as kill does"

    def __str__(self) -> str:
        text = f"{self.name} ({self.code_name})" if self.code_name else self.name
        if self.fault_address is not None:
            return f"{text} at address {self.fault_address:#x}"
        return text if self.sender is None else f"{text} from process {self.sender}"


class SignalContext(NamedTuple):
    address: int  # of the ucontext_t
    registers: Registers  # of the interrupted code
    info: SignalInfo | None  # The kernel fills it in only for a handler that asked.


def signal_info(order: ByteOrder, data: bytes) -> SignalInfo | None:
    """Decode the bytes of a siginfo_t, such as those of the core's own note. Return None if they are not one."""
    if len(data) < INFO_SIZE:
        return None
    number, error, code, detail = order.layout(INFO).unpack_from(data)
    if not 0 < number <= 64 or error or not -64 <= code <= 128:
        return None
    is_fault = number in FAULTS and code > 0 and code not in SENT
    sender = order.leading(detail) if code in (0, -1, -6) else None  # SI_USER, SI_QUEUE and SI_TKILL have one.
    return SignalInfo(number, code, detail if is_fault else None, sender)


def context_at(target: Target, address: int) -> SignalContext:
    arch, memory = target.arch, target.memory
    saved = memory.words(address + arch.context_registers_offset, len(arch.context_registers))
    registers = arch.registers(dict(zip(arch.context_registers, saved, strict=True)))
    info = signal_info(arch.order, memory.read(arch.signal_info_at(memory.words, address), INFO_SIZE))
    return SignalContext(address, registers, info and placed(target, info, registers))


def placed(target: Target, info: SignalInfo, registers: Registers) -> SignalInfo:
    """Return the signal with the whole of the fault's address, where the CPU reports only a part."""
    with suppress(Damaged):
        if info.fault_address is not None:
            address = target.arch.fault_address(info.fault_address, registers, target.memory.read)
            return info._replace(fault_address=address)
    return info


def apparent_contexts(target: Target, stack: range) -> Iterator[SignalContext]:
    """Yield what looks like a signal's context in part of a stack. It may be left from an old signal."""
    words = target.memory.words(stack.start, len(stack) // WORD)
    return (context_at(target, address) for address in target.arch.apparent_contexts(words, stack.start))

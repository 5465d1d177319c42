"""What kind of fault a signal stands for."""

from typing import Literal, NamedTuple

from ddrshell.analysis.facts.data import Data
from ddrshell.arch.cpu import SMALLEST_PAGE
from ddrshell.model.incident import Trap
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm

Kind = Literal[
    "stack overflow",
    "mapped file",
    "null pointer",
    "wild jump",
    "illegal instruction",
    "bad address",
    "stray stack",
    "timeout",
    "protected code",
]

NULL_REACH = 1 << 16  # A field of a null pointer lies below this.
STACK_REACH = 1 << 16  # A probe of the stack lies within this of its pointer.
GUARD_REACH = 1 << 18  # A stack's guard pages lie within this of its end, even with pages of 64 KiB.
MAX_FRAME = 8 << 20  # A large local array may take the stack pointer this far past the guard pages.
BAD_ACCESS = ("SIGSEGV", "SIGBUS", "EXCEPTION_ACCESS_VIOLATION")
BAD_INSTRUCTION = ("SIGILL", "EXCEPTION_ILLEGAL_INSTRUCTION", "EXCEPTION_PRIV_INSTRUCTION")
NO_PAGE = ("BUS_ADRERR", "BUS_OBJERR")  # the codes of a SIGBUS for a page that its file cannot supply


class FaultKind(NamedTuple):
    kind: Kind
    dump_line: int | None = None
    file: Data | None = None  # that is mapped at the address
    file_line: int | None = None


def fault_kind(vm: Vm, trap: Trap) -> FaultKind | None:
    """Return None if the CPU did not raise the signal, or if the dump tells too little of it."""
    info, line = trap.info, trap.dump_line
    address = info.fault_address
    if info.sender is not None:  # HotSpot sends SIGILL to a thread that does not stop for a safepoint in time.
        return FaultKind("timeout", line) if (info.name, info.sender) == ("SIGILL", vm.pid) else None
    stack, sp = vm.crash_report.failed_stack if vm.crash_report else None, trap.registers.sp
    if stack and sp and not stack.start - MAX_FRAME <= sp <= stack.stop:
        return FaultKind("stray stack", line)
    if info.name in BAD_INSTRUCTION:
        return FaultKind("illegal instruction", line)
    if info.name == "EXCEPTION_STACK_OVERFLOW" or _has_overflowed(vm, trap):
        return FaultKind("stack overflow", line)
    if address is not None and (info.code_name in NO_PAGE or info.name == "EXCEPTION_IN_PAGE_ERROR"):
        return _mapped_file(vm, address, line)
    if address is None or info.name not in BAD_ACCESS:
        return None
    if address == trap.registers.pc:
        return FaultKind("wild jump", line)
    return FaultKind("null pointer" if address < NULL_REACH else "bad address", line)


def _has_overflowed(vm: Vm, trap: Trap) -> bool:
    info, sp = trap.info, trap.registers.sp
    if info.name not in BAD_ACCESS or not sp:
        return False
    if info.fault_address is None:
        # With no room for the handler's frame, the kernel ends the process and forgets the first signal.
        if info.code_name != "SI_KERNEL" or trap.context is not None or not vm.has(Service.PROCESS):
            return False
        writable = (region for region in vm.regions if "w" in region.permissions)
        return not any(region.start + SMALLEST_PAGE <= sp < region.end for region in writable)
    if info.fault_address == trap.registers.pc:
        return False
    stack = vm.crash_report.failed_stack if vm.crash_report else None
    if stack and sp - stack.start > GUARD_REACH:
        return False
    return -SMALLEST_PAGE < sp - info.fault_address < (GUARD_REACH if stack else STACK_REACH)


def _mapped_file(vm: Vm, address: int, line: int | None) -> FaultKind:
    path, file_line, is_anonymous = None, None, False
    if vm.crash_report and (mapping := vm.crash_report.mapping_at(address)):
        path, file_line, is_anonymous = mapping.path, mapping.dump_line, not mapping.path
    elif vm.has(Service.PROCESS):
        module = vm.target.modules.at(address)
        path, is_anonymous = module.path if module else None, module is None
    if is_anonymous:
        return FaultKind("bad address", line)
    return FaultKind("mapped file", line, Data(path, "a file") if path else None, file_line)

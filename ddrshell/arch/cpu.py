"""What the rest of the product may know of a 64-bit CPU under Linux."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ddrshell.arch.byte_order import ByteOrder

SMALLEST_PAGE = 4096  # No process maps an address below it.


class Registers(dict[str, int]):
    """Registers by lower-case name. An unknown one is absent, and reads as 0 through `pc`, `sp` or `fp`."""

    def __init__(self, arch: "Arch", values: Mapping[str, int]) -> None:
        super().__init__(values)
        self.arch = arch

    @property
    def pc(self) -> int:
        return self.get(self.arch.pc, 0)

    @property
    def sp(self) -> int:
        return self.get(self.arch.sp, 0)

    @property
    def fp(self) -> int:
        return self.get(self.arch.fp, 0)

    def updated(self, values: Mapping[str, int]) -> "Registers":
        return Registers(self.arch, {**self, **values})

    def at(self, pc: int, sp: int) -> "Registers":
        return self.updated({self.arch.pc: pc, self.arch.sp: sp})


class Instruction(NamedTuple):
    address: int
    data: bytes
    mnemonic: str  # BAD for bytes that start no instruction
    operands: str
    target: int | None = None  # the address that it jumps to, or refers to relative to the pc or as a constant
    use: str | None = None  # of the target: "branch", "branch through", "load word" or "take address"

    @property
    def end(self) -> int:
        return self.address + len(self.data)

    def __str__(self) -> str:
        return f"{self.mnemonic:<7} {self.operands}".rstrip()


BAD = "(bad)"
Read = Callable[[int, int], bytes]
Words = Callable[[int, int], Sequence[int]]  # reads this many words at an address


class Arch(ABC):
    name: str
    elf_machine: int
    order: ByteOrder
    status_registers: Sequence[str]  # in the order of a core's note for a thread
    float_registers: Sequence[str] = ()  # in the order of the next note, if functions save others in them

    pc: str  # The names of these registers.
    sp: str
    fp: str
    flags: str
    flag_bits: Mapping[int, str]  # the names of the bits of `flags`
    link: str | None = None  # where a call leaves its return address, unless it pushes it
    shown_registers: Sequence[str]
    dwarf_registers: Mapping[int, str]
    return_column: int  # DWARF's number for the return address
    frame_bias = 0  # DWARF's canonical frame address, less the caller's sp
    preserved_registers: Sequence[str]  # across a call
    red_zone = 0  # A function that calls nothing may use this many bytes below its sp.
    mutex_size = 40  # of glibc's pthread_mutex_t
    return_slot: int  # from a saved return address to the sp of the frame that it returns to
    sp_follows_from_link = True  # False if a frame's size must be known too
    futex_call: tuple[str, int, str]  # the register with the system call's number, futex's number, and its argument
    call_result: str | None = None  # the register in which a system call that fails leaves its error, negated
    keeps_call_result = False  # whether a thread that was stopped in a call has an error there, and not an argument

    capstone_mode: tuple[str, ...]  # the names of capstone's constants for the CPU and its modes
    capstone_detail = False  # whether a backend asks capstone for operands as data
    longest_instruction: int
    longest_call: int
    landing_pad: str | None = None  # the instruction that may stand first in a function, and does nothing
    lexer = "gas"  # Pygments' name for its assembly

    context_registers: Sequence[str]  # in the order of a ucontext_t
    context_registers_offset: int
    context_offset = 0  # from the sp that a handler returns with to the ucontext_t
    signal_info_offset: int  # from the ucontext_t to the siginfo_t
    signal_return = b""  # the code that a handler returns to, if no unwind table need say so

    def for_process(self, notes: Mapping[int, bytes]) -> "Arch":
        """Return this CPU as the notes of a core, by their types, describe it further."""
        return self

    def registers(self, values: Mapping[str, int]) -> Registers:
        return Registers(self, values)

    def frame(self, pc: int, sp: int, fp: int) -> Registers:
        return Registers(self, {self.fp: fp, self.pc: pc, self.sp: sp})

    def code_address(self, word: int) -> int:
        """Return a saved return address without any signature."""
        return word

    def signal_info_at(self, words: Words, context: int) -> int:
        return context + self.signal_info_offset

    def fault_address(self, reported: int, registers: Registers, read: Read) -> int:
        """Return the address that the instruction at the pc accessed, given what the kernel reported."""
        return reported

    def linked_frame(self, words: Words, fp: int) -> Registers | None:
        """Return the caller's registers by the ABI's chain of frames, or None if there is no such chain."""
        caller_fp, pc = words(fp, 2)
        return self.frame(self.code_address(pc), fp + 16, caller_fp)

    def flag_names(self, flags: int) -> Iterator[str]:
        return (name for bit, name in self.flag_bits.items() if (flags >> bit) & 1)

    def futex_of(self, registers: Registers, read: Read) -> int | None:
        """Return the address that a thread sleeps on, if it is in the futex system call."""
        number_register, number, argument = self.futex_call
        return registers.get(argument) if registers.get(number_register) == number else None

    @cached_property
    def disassembler(self) -> Any:
        import capstone

        cpu, *modes = (getattr(capstone, name) for name in self.capstone_mode)
        engine = capstone.Cs(cpu, sum(modes))
        engine.detail = self.capstone_detail
        return engine

    def _disassemble(self, data: bytes, address: int, bad_size: int) -> Instruction:
        """Return the first instruction, with no target. One that capstone does not know has `bad_size` bytes."""
        _, size, mnemonic, operands = next(self.disassembler.disasm_lite(data, address, 1), (0, bad_size, BAD, ""))
        return Instruction(address, data[:size], mnemonic, operands)

    @abstractmethod
    def decode(self, data: bytes, address: int) -> Instruction:
        """Return the first instruction in these bytes."""

    @abstractmethod
    def ends_with_call(self, code: bytes) -> bool:
        """Return whether the `longest_call` bytes before a return address can be a call."""

    @abstractmethod
    def apparent_contexts(self, words: Sequence[int], start: int) -> Iterator[int]:
        """Yield the address of each thing that looks like a ucontext_t, in the words of a stack from `start` on."""

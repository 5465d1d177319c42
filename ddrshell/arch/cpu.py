"""What the rest of the product may know of a 64-bit CPU under Linux."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ddrshell.arch.byte_order import ByteOrder

SMALLEST_PAGE = 4096  # No process maps an address below it.


class Registers(dict[str, int]):
    """By lower-case name. One that cannot be known is absent, and as `pc`, `sp` or `fp` it reads as 0."""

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


class Arch(ABC):
    name: str
    elf_machine: int
    lief_name: str  # of its registers in LIEF's CorePrStatus.Registers
    order: ByteOrder

    pc: str  # The names of these three registers.
    sp: str
    fp: str
    flags: str
    shown_registers: Sequence[str]
    dwarf_registers: Sequence[str]  # by DWARF's numbers, with the return address last
    preserved_registers: Sequence[str]  # across a call
    red_zone: int  # A function that calls nothing may use this many bytes below its sp.

    longest_instruction: int
    landing_pad: str  # the instruction that may stand first in a function, and does nothing

    context_registers: Sequence[str]  # in the order of a ucontext_t
    context_registers_offset: int
    signal_info_offset: int  # from the ucontext_t to the siginfo_t in a handler's frame

    def registers(self, values: Mapping[str, int]) -> Registers:
        return Registers(self, values)

    def frame(self, pc: int, sp: int, fp: int) -> Registers:
        return Registers(self, {self.pc: pc, self.sp: sp, self.fp: fp})

    @abstractmethod
    def linked_frame(self, fp: int, record: Sequence[int]) -> Registers:
        """The caller's registers, from a frame pointer and the two words that it points to."""

    @abstractmethod
    def flag_names(self, flags: int) -> Iterator[str]: ...

    @abstractmethod
    def decode(self, data: bytes, address: int) -> Instruction:
        """The first instruction in these bytes."""

    @abstractmethod
    def ends_with_call(self, code: bytes) -> bool:
        """Whether the `longest_call` bytes before a return address can be a call."""

    longest_call: int

    @abstractmethod
    def apparent_contexts(self, words: Sequence[int], start: int) -> Iterator[int]:
        """The addresses of what looks like a ucontext_t, in the words of a stack from `start` on."""

    @abstractmethod
    def futex_of(self, registers: Registers) -> int | None:
        """The address that a thread sleeps on, if it is in that system call."""

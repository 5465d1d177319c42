"""What the rest of the product may know of a 64-bit CPU under Linux."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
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
        """With what the notes of a core add, by their types."""
        return self

    def registers(self, values: Mapping[str, int]) -> Registers:
        return Registers(self, values)

    def frame(self, pc: int, sp: int, fp: int) -> Registers:
        return Registers(self, {self.fp: fp, self.pc: pc, self.sp: sp})

    def code_address(self, word: int) -> int:
        """A saved return address, without any signature."""
        return word

    def signal_info_at(self, words: Words, context: int) -> int:
        return context + self.signal_info_offset

    def fault_address(self, reported: int, registers: Registers, read: Read) -> int:
        """What the instruction at the pc accessed, given the kernel's report."""
        return reported

    @abstractmethod
    def linked_frame(self, words: Words, fp: int) -> Registers | None:
        """The caller's registers by the ABI's chain of frames; None if it has none."""

    @abstractmethod
    def flag_names(self, flags: int) -> Iterator[str]: ...

    @abstractmethod
    def decode(self, data: bytes, address: int) -> Instruction:
        """The first instruction in these bytes."""

    @abstractmethod
    def ends_with_call(self, code: bytes) -> bool:
        """Whether the `longest_call` bytes before a return address can be a call."""

    @abstractmethod
    def apparent_contexts(self, words: Sequence[int], start: int) -> Iterator[int]:
        """The addresses of what looks like a ucontext_t, in the words of a stack from `start` on."""

    @abstractmethod
    def futex_of(self, registers: Registers, read: Read) -> int | None:
        """The address that a thread sleeps on, if it is in that system call."""

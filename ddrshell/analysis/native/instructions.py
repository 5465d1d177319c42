"""Machine instructions through capstone, with what they refer to named."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from ddrshell.analysis.native.code_names import CodeName, CodeNames, generated_code_at
from ddrshell.arch.cpu import BAD, Instruction
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import Damaged, Unsupported
from ddrshell.target.memory import END
from ddrshell.target.unwinding.ehframe import fde_at

MAX_FUNCTION = 1 << 20
MAX_STRING = 48
WIDE_INSTRUCTION = 8


class Excerpt(NamedTuple):
    instructions: list[Instruction]
    guessed: bool  # Those before the pc were not decoded from a known boundary.


class Disassembly:
    """Decodes machine code. Get it with `session.service`."""

    def __init__(self, vm: Vm) -> None:
        self._vm, report = vm, vm.crash_report
        self._memory, self.arch = (report.memory, report.cpu) if report else (vm.memory, vm.target.arch)
        if not self.arch.capstone_mode:
            raise Unsupported("the dump does not name a CPU whose instructions can be decoded")
        self.names = CodeNames(vm)

    def onwards(self, address: int, end: int = END) -> Iterator[Instruction]:
        """Yield the instructions from an address on. Raise Fault where memory cannot be read."""
        while address < end:
            size = self.arch.longest_instruction
            if not self._memory.readable(address, size):
                size = self._memory.extent_at(address).end - address
            instruction = self.arch.decode(self._memory.read(address, size), address)
            yield instruction
            address = instruction.end

    def around(self, pc: int, before: int = 5, after: int = 5) -> Excerpt:
        """Return the instruction at the pc, with its neighbours in its function. Raise Fault if it cannot be read."""
        following, extent = [next(self.onwards(pc))], self.extent_at(pc)
        with suppress(Damaged):
            for instruction in islice(self.onwards(following[0].end), after):
                if extent and instruction.address not in extent:
                    break
                following.append(instruction)
        if not before or (extent and extent.start == pc):
            return Excerpt(following, False)
        if extent and pc - extent.start <= MAX_FUNCTION and (leading := self._leading(extent.start, pc, before)):
            return Excerpt(leading + following, False)
        # Decoding falls into step after a few instructions, so the farthest start that meets the pc is the best.
        first = max(pc - (before + 4) * WIDE_INSTRUCTION, extent.start if extent else 0)
        attempts = (self._leading(start, pc, before) for start in range(first, min(pc, first + 256)))
        leading = next(filter(None, attempts), [])
        return Excerpt(leading + following, bool(leading))

    def extent_at(self, pc: int) -> range | None:
        """Return the addresses of the function, compiled method or stub that holds the pc."""
        if self._vm.crash_report:
            name = self.names.at(pc)  # A text tells where a function starts, but not where it ends.
            return range(name.start, END) if name and name.kind in ("symbol", "compiled") else None
        module = self._vm.target.module_at(pc)
        if module is None:
            code = generated_code_at(self._vm, pc)
            return range(code.start, code.end) if code else None
        symbol = self._vm.target.symbols.of(module).at(pc)
        if symbol and symbol.is_code and symbol.size:
            return range(symbol.address, symbol.address + symbol.size)
        with suppress(Damaged):
            if (fde := fde_at(self._memory, module, pc)) and not fde.is_signal:
                return fde.code
        return None

    def comment(self, instruction: Instruction) -> str | None:
        """Return the name of an instruction's target; for a slot or a PLT entry, also where that leads."""
        target = instruction.target
        name = self.names.at(target) if target else None
        if target is None or name is None:
            return None
        if name.kind == "module" or instruction.use != "branch":
            with suppress(Damaged):
                if content := self._content(instruction, target, name):
                    return content
        return name.brief

    def _content(self, instruction: Instruction, target: int, name: CodeName) -> str | None:
        """Return what the target holds: a string, the function behind a PLT entry, or a pointer with a name."""
        if instruction.use == "take address":
            text = self._memory.read(target, MAX_STRING + 1).partition(b"\0")[0].decode("latin-1")
            if name.kind == "module" and len(text) > 1 and text.isascii() and text.replace("\n", "").isprintable():
                return repr(text[:MAX_STRING]) + ("..." if len(text) > MAX_STRING else "")
        elif instruction.use == "branch":
            first_two = islice(self.onwards(target), 2)
            jump = next((each for each in first_two if each.mnemonic != self.arch.landing_pad), None)
            if jump and jump.use == "branch through" and jump.target:
                bound = self.names.at(self._memory.u64(jump.target))
                return f"{bound}@plt" if bound and bound.kind == "symbol" else None
        elif instruction.use in ("load word", "branch through") and name.kind == "module":
            held = self.names.at(self._memory.u64(target))
            return f"{name} -> {held}" if held else None
        return None

    def _leading(self, start: int, pc: int, count: int) -> list[Instruction]:
        """Return the last instructions before the pc, or none unless decoding from `start` meets it."""
        try:
            last = deque(self.onwards(start, pc), count)
        except Damaged:
            return []
        return list(last) if last and last[-1].end == pc and all(each.mnemonic != BAD for each in last) else []

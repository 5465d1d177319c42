"""OpenJ9's bytecodes, which are rewritten once, when the ROM class is built, and refer to its constant pool.

Source: bcutil/ClassFileOracle.cpp and oti/bcnames.h, OpenJ9 0.46 to 0.59.
"""

from ddrshell.backends.openj9.classes import opcodes
from ddrshell.backends.openj9.classes.methods import RomMethod
from ddrshell.backends.openj9.classes.rom import SRP
from ddrshell.backends.openj9.classes.rom_pool import RomPool
from ddrshell.model.bytecodes import Bytecodes, Constant, Form
from ddrshell.model.classes import INTERFACE

RESULTS = {"V": "", "J": "l", "F": "f", "D": "d", "L": "a", "[": "a"}
PRIVATE = 0x2
FIRST_WITH_NESTMATES = 55  # From this class file version on, a private method is called by invokevirtual.


class OpenJ9Bytecodes(Bytecodes):
    def __init__(self, pool: RomPool, method: RomMethod) -> None:
        self._pool, self._class, self._memory = pool, pool.rom_class, pool.rom.memory
        self.order = self._memory.order.prefix
        start = method.original.address + pool.rom.types.size("J9ROMMethod")
        super().__init__(start, self._memory.read(start, method.bytecode_size))
        self._return = RESULTS.get(method.signature.rpartition(")")[2][:1], "i") + "return"

    def form(self, bci: int) -> Form:
        opcode = self.data[bci]
        if opcode in opcodes.EXITS and opcode != opcodes.THROW:
            return Form(self._return)
        if opcode == opcodes.INVOKE_INTERFACE_PREFIX:
            return Form("invokeinterface", operands=3)
        if opcode == opcodes.IINC_WIDE:
            return Form("iinc", wide=True)
        for wide, narrow in ((opcodes.LOAD_WIDE, opcodes.LOAD), (opcodes.STORE_WIDE, opcodes.STORE)):
            if 0 <= opcode - wide < len(opcodes.OPERAND_TYPES):
                return Form(self.standard(narrow + opcode - wide, bci), wide=True)
        form = Form(opcodes.RENAMED.get(opcode) or self.standard(opcode, bci))
        return Form("invokevirtual") if form.name == "invokespecial" and self._was_virtual(bci, form) else form

    def _was_virtual(self, bci: int, form: Form) -> bool:
        """Return whether the VM made this invokespecial from an invokevirtual, assuming that javac wrote it."""
        target = str(self.constant(bci, form).value)
        if target.rpartition(".")[2] in opcodes.FINAL_IN_OBJECT:
            return True
        if self._class["modifiers"] & INTERFACE or ".<init>(" in target or target not in self._pool.own_methods:
            return False
        return not self._pool.own_methods[target] & PRIVATE or self._class["majorVersion"] >= FIRST_WITH_NESTMATES

    def constant(self, bci: int, form: Form) -> Constant:
        pool = self._pool
        (index,) = self.read("B" if form.name == "ldc" else "H", bci + form.operands)
        if form.name == "invokedynamic":
            return Constant("dynamic", pool.member(None, pool.row("callSiteData", "callSiteCount", index, SRP)))
        if split := opcodes.SPLIT_TABLES.get(self.data[bci]):
            index = self._memory.u16(pool.row(f"{split}MethodRefIndexes", f"{split}MethodRefCount", index, 2))
        return pool.constant(index)

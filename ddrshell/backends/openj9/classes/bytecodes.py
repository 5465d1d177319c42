"""OpenJ9's bytecodes, which are rewritten once, when the ROM class is built, and refer to its constant pool.

Source: bcutil/ClassFileOracle.cpp and oti/bcnames.h, OpenJ9 0.46 to 0.59.
"""

from ddrshell.backends.openj9.classes import opcodes
from ddrshell.backends.openj9.classes.methods import OpenJ9Method
from ddrshell.backends.openj9.classes.rom import SRP, relative, relative_text
from ddrshell.model.bytecodes import Bytecodes, Constant, Form, handle, member, number
from ddrshell.model.classes import INTERFACE
from ddrshell.model.signatures import class_name
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded

RESULTS = {"V": "", "J": "l", "F": "f", "D": "d", "L": "a", "[": "a"}
POOL_ENTRY = 8
PRIVATE = 0x2
FIRST_WITH_NESTMATES = 55  # From this class file version on, a private method is called by invokevirtual.


class OpenJ9Bytecodes(Bytecodes):
    def __init__(self, method: OpenJ9Method) -> None:
        self._owner, self._class = method.owner, method.owner.rom_class
        self._types, self._memory = self._class.types, self._class.types.memory
        self.order = self._memory.order.prefix
        start = method.original.address + self._types.size("J9ROMMethod")
        super().__init__(start, self._memory.read(start, method.bytecode_size))
        self._return = RESULTS.get(method.signature.rpartition(")")[2][:1], "i") + "return"
        self._pool = self._types.view("J9ConstantPool", method.constant_pool)["romConstantPool"]
        self._kinds = self._types.enumerators("J9ConstantPool", "J9CPTYPE_")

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
        owner = self._owner
        if owner.modifiers & INTERFACE:
            return False
        for method in owner.methods:
            if method.name != "<init>" and member(owner.name, method.name, method.signature) == target:
                return not method.modifiers & PRIVATE or self._class["majorVersion"] >= FIRST_WITH_NESTMATES
        return False

    def constant(self, bci: int, form: Form) -> Constant:
        (index,) = self.read("B" if form.name == "ldc" else "H", bci + form.operands)
        if form.name == "invokedynamic":
            return Constant("dynamic", self._member(None, self._row("callSiteData", "callSiteCount", index, SRP)))
        if split := opcodes.SPLIT_TABLES.get(self.data[bci]):
            index = self._memory.u16(self._row(f"{split}MethodRefIndexes", f"{split}MethodRefCount", index, 2))
        return self._constant(index)

    def _row(self, table: str, count: str, index: int, size: int) -> int:
        bounded(index, self._class[count] - 1, f"the index into {table}", self._class.address)
        return relative(self._memory, self._class.address_of(table)) + index * size

    def _member(self, owner: str | None, pointer: int) -> str:
        pair = self._types.view("J9ROMNameAndSignature", relative(self._memory, pointer))
        return member(owner, *(relative_text(self._memory, pair.address_of(part)) for part in ("name", "signature")))

    def _constant(self, index: int, expected: tuple[str, ...] = ("",)) -> Constant:
        memory, view, address = self._memory, self._types.view, self._pool + index * POOL_ENTRY
        row = self._row("cpShapeDescription", "romConstantPoolCount", index, 1)  # They are packed into 32-bit words.
        kind = self._kinds.get((memory.u32(row - index % 4) >> (8 * (index % 4))) & 0xFF, "unknown")
        match kind if kind.endswith(expected) else None:
            case "INT" | "FLOAT" | "LONG" | "DOUBLE":
                return number(memory.order, kind.lower(), memory.read(address, POOL_ENTRY))
            case "STRING" | "ANNOTATION_UTF8":
                return Constant("String", relative_text(memory, address))
            case "CLASS":
                return Constant("class", class_name(relative_text(memory, address)))
            case "METHOD_TYPE":
                return Constant("MethodType", relative_text(memory, address))
            case "CONSTANT_DYNAMIC":
                return Constant("dynamic", self._member(None, address))
            case "METHODHANDLE":
                entry = view("J9ROMMethodHandleRef", address)
                shift = self._types.constant("J9DescriptionBits", "J9DescriptionCpTypeShift")
                target = self._constant(entry["methodOrFieldRefIndex"], ("FIELD", "_METHOD"))
                return handle(entry["handleTypeAndCpType"] >> shift, target)
            case str() if kind.endswith(("FIELD", "_METHOD")):
                entry = view("J9ROMMethodRef", address)
                owner = str(self._constant(entry["classRefCPIndex"], ("CLASS",)).value)
                text = self._member(owner, entry.address_of("nameAndSignature"))
                return Constant("field" if kind == "FIELD" else "method", text)
        raise Damaged(f"entry {index} of the pool at {self._pool:#x} is of the wrong kind, {kind}", address)

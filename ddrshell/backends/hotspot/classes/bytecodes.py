"""HotSpot's bytecodes. Linking a class turns pool indexes into cache indexes, and running it speeds up opcodes."""

from functools import cache

from ddrshell.backends.hotspot.classes.methods import HotSpotMethod
from ddrshell.backends.hotspot.classes.service import HotSpotClasses
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.bytecodes import Bytecodes, Constant, Form, handle, member, number
from ddrshell.model.signatures import class_name
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded, chain
from ddrshell.target.memory import WORD

CLASS, STRING, FIELD, METHOD, INTERFACE_METHOD, NAME_AND_TYPE = range(7, 13)
HANDLE, METHOD_TYPE, DYNAMIC, CALL_SITE = range(15, 19)
NUMBERS = {3: "int", 4: "float", 5: "long", 6: "double"}

# The VM's own opcodes follow the standard ones. Check: decoding ends with the method, and operands have fitting tags.
# interpreter/bytecodes.hpp, JDK 8 to 28.
BREAKPOINT = 202
# The pool's tags for what is not resolved, or failed to be, and the class file's tags for them. Check: as above.
# utilities/constantTag.hpp, JDK 8 to 25.
FAILED_TAGS = {100: 7, 103: 7, 104: 15, 105: 16, 106: 17}


@cache
def rewritten_opcodes(with_flat_fields: bool) -> dict[int, str]:
    """Return the standard name of each of the VM's own opcodes."""
    names = (
        *["getfield"] * (8 + with_flat_fields),
        *["putfield"] * (9 + with_flat_fields),
        *["aload_0"] * 4,
        *["iload"] * 3,
        *("invokevirtual", "lookupswitch", "lookupswitch", "ldc", "ldc_w", "return", "invokevirtual"),
        *("getfield", "putfield", "aload_0", "iload"),
    )
    return dict(enumerate(names, BREAKPOINT + 1))


class HotSpotBytecodes(Bytecodes):
    order = ">"

    def __init__(self, types: VmStructs, classes: HotSpotClasses, method: HotSpotMethod) -> None:
        self._memory, self._types, self._classes = types.memory, types, classes
        super().__init__(method.bytecode_start, types.memory.read(method.bytecode_start, method.bytecode_size))
        self._method, self._metadata = method, classes.metadata
        self._header = types.view("ConstMethod", method.const_method)
        self._pool = self._header.follow("_constants")
        self._cache = self._pool.follow("_cache")
        self._tags = self._metadata.array("B", self._pool["_tags"])
        self._rewritten = rewritten_opcodes(types.has_value_classes)

    def form(self, bci: int) -> Form:
        opcode = self._opcode(bci)
        name = self._rewritten.get(opcode) or self.standard(opcode, bci)
        return Form(self.standard(self.read("B", bci + 1)[0], bci), True, 2) if name == "wide" else Form(name)

    def constant(self, bci: int, form: Form) -> Constant:
        return self._constant(self._pool_index(bci, form.name))

    def _opcode(self, bci: int) -> int:
        """Return the opcode at a bci. Where a debugger's breakpoint has replaced it, the class keeps the original."""
        types = self._types
        if self.data[bci] == BREAKPOINT:
            first = types.view("InstanceKlass", self._method.owner.address)["_breakpoints"]
            for address in chain(first, lambda link: types.view("BreakpointInfo", link)["_next"]):
                point = types.view("BreakpointInfo", address)
                is_ours = all(point[name] == self._header[name] for name in ("_name_index", "_signature_index"))
                if is_ours and point["_bci"] == bci:
                    return point.low("_orig_bytecode", 1)
        return self.data[bci]

    def _pool_index(self, bci: int, name: str) -> int:
        """Return the index into the constant pool that an instruction had before the class was linked."""
        code, cache = "B" if name == "ldc" else "H", self._cache
        if name.startswith("ldc") and self._opcode(bci) in self._rewritten:
            holder = cache if cache.has("_reference_map") else self._pool
            (index,) = self.read(code, bci + 1, self._memory.order.prefix)
            return self._memory.u16(self._element(holder["_reference_map"], 2, index))
        if not (cache and name.startswith(("get", "put", "invoke"))):
            return self.read(code, bci + 1)[0]
        (index,) = self.read("i" if name == "invokedynamic" else "H", bci + 1, self._memory.order.prefix)
        index = ~index if index < 0 else index
        types = self._types
        kind = "Field" if name.startswith(("get", "put")) else {"invokedynamic": "Indy"}.get(name, "Method")
        if cache.has(table := f"_resolved_{kind.lower()}_entries"):
            entry = f"Resolved{kind}Entry"
            return types.view(entry, self._element(cache[table], types.size(entry), index))["_cpool_index"]
        bounded(index, cache["_length"] - 1, "the index into the pool's cache", self.address + bci)
        address = cache.address + types.size(cache.type) + index * types.size("ConstantPoolCacheEntry")
        return types.view("ConstantPoolCacheEntry", address)["_indices"] & 0xFFFF

    def _element(self, array: int, size: int, index: int) -> int:
        start, count = self._metadata.array_span(array, min(size, WORD))
        return start + size * bounded(index, count - 1, "the index into the array", array)

    def _entry(self, index: int, *expected: int) -> tuple[int, int]:
        """Return the tag and the address of an entry of the constant pool."""
        tag = FAILED_TAGS.get(self._tags[index], self._tags[index]) if 0 < index < len(self._tags) else 0
        if not tag or (expected and tag not in expected):
            raise Damaged(f"entry {index} of the pool at {self._pool.address:#x} has the tag {tag}", self._pool.address)
        return tag, self._pool.address + self._types.size("ConstantPool") + index * WORD

    def _symbol(self, index: int) -> str:
        return self._metadata.pool_symbol(self._pool.address, index)

    def _name_and_type(self, index: int) -> list[str]:
        return [self._symbol(part) for part in self._halves(self._entry(index, NAME_AND_TYPE)[1])]

    def _halves(self, address: int) -> tuple[int, int]:
        """Return the two 16-bit indexes of an entry of the constant pool, the low one first."""
        high, low = divmod(self._memory.u32(address), 1 << 16)
        return low, high

    def _constant(self, index: int, *expected: int) -> Constant:
        memory = self._memory
        tag, address = self._entry(index, *expected)
        word, (low, high) = memory.u64(address), self._halves(address)
        if tag in NUMBERS:
            return number(memory.order, NUMBERS[tag], memory.read(address, WORD))
        if tag == STRING:
            return Constant("String", self._metadata.symbol(word & ~1)) if word & ~1 else Constant("object", "patched")
        if tag == CLASS and self._pool.has("_resolved_klasses"):
            return Constant("class", class_name(self._symbol(high)))
        if tag == CLASS:  # The low bit marks a name that is not resolved yet.
            name = class_name(self._metadata.symbol(word & ~1)) if word & 1 else self._classes.at(word).name
            return Constant("class", name)
        if tag in (FIELD, METHOD, INTERFACE_METHOD):
            owner = str(self._constant(low, CLASS).value)
            return Constant("field" if tag == FIELD else "method", member(owner, *self._name_and_type(high)))
        if tag == HANDLE:
            return handle(low, self._constant(high, FIELD, METHOD, INTERFACE_METHOD))
        if tag == METHOD_TYPE:
            return Constant("MethodType", self._symbol(low))
        self._entry(index, DYNAMIC, CALL_SITE)
        return Constant("dynamic", member(None, *self._name_and_type(high)))

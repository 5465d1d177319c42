"""HotSpot's bytecodes. Linking a class turns pool indexes into cache indexes, and running it speeds up opcodes."""

from functools import cache

from ddrshell.backends.hotspot.classes.constant_pool import ConstantPool
from ddrshell.backends.hotspot.classes.methods import HotSpotMethod
from ddrshell.backends.hotspot.classes.service import HotSpotClasses
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.bytecodes import Bytecodes, Constant, Form
from ddrshell.plumbing.problems import bounded, chain

# The VM's own opcodes follow the standard ones. Check: decoding ends with the method, and operands have fitting tags.
# interpreter/bytecodes.hpp, JDK 8 to 28.
BREAKPOINT = 202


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
        self._memory, self._types = types.memory, types
        super().__init__(method.bytecode_start, types.memory.read(method.bytecode_start, method.bytecode_size))
        self._method = method
        self._header = types.view("ConstMethod", method.const_method)
        self.pool = ConstantPool(classes, self._header.follow("_constants"))
        self._cache = self.pool.view.follow("_cache")
        self._rewritten = rewritten_opcodes(types.has_value_classes)

    def form(self, bci: int) -> Form:
        opcode = self._opcode(bci)
        name = self._rewritten.get(opcode) or self.standard(opcode, bci)
        return Form(self.standard(self.read("B", bci + 1)[0], bci), True, 2) if name == "wide" else Form(name)

    def constant(self, bci: int, form: Form) -> Constant:
        return self.pool.constant(self._pool_index(bci, form.name))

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
            holder = cache if cache.has("_reference_map") else self.pool.view
            (index,) = self.read(code, bci + 1, self._memory.order.prefix)
            return self._memory.u16(self.pool.element(holder["_reference_map"], 2, index))
        if not (cache and name.startswith(("get", "put", "invoke"))):
            return self.read(code, bci + 1)[0]
        (index,) = self.read("i" if name == "invokedynamic" else "H", bci + 1, self._memory.order.prefix)
        index = ~index if index < 0 else index
        types = self._types
        kind = "Field" if name.startswith(("get", "put")) else {"invokedynamic": "Indy"}.get(name, "Method")
        if cache.has(table := f"_resolved_{kind.lower()}_entries"):
            entry = f"Resolved{kind}Entry"
            return types.view(entry, self.pool.element(cache[table], types.size(entry), index))["_cpool_index"]
        bounded(index, cache["_length"] - 1, "the index into the pool's cache", self.address + bci)
        address = cache.address + types.size(cache.type) + index * types.size("ConstantPoolCacheEntry")
        return types.view("ConstantPoolCacheEntry", address)["_indices"] & 0xFFFF

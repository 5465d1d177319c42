"""A ConstantPool, whose entries are numbered as in the class file."""

from ddrshell.backends.hotspot.classes.service import HotSpotClasses
from ddrshell.layout.types import Struct
from ddrshell.model.bytecodes import Constant, handle, member, number
from ddrshell.model.signatures import class_name
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import WORD

# The tags of the JVM specification, 4.4.
UTF8 = 1
CLASS, STRING, FIELD, METHOD, INTERFACE_METHOD, NAME_AND_TYPE = range(7, 13)
HANDLE, METHOD_TYPE, DYNAMIC, CALL_SITE = range(15, 19)
NUMBERS = {3: "int", 4: "float", 5: "long", 6: "double"}
# The tags for what is not resolved, or failed to be, and the class file's for them. Check: operands have fitting tags.
# utilities/constantTag.hpp, JDK 8 to 25.
FAILED_TAGS = {100: 7, 103: 7, 104: 15, 105: 16, 106: 17}


class ConstantPool:
    def __init__(self, classes: HotSpotClasses, view: Struct) -> None:
        self._classes, self._types, self._memory = classes, classes.types, classes.types.memory
        self._metadata, self.view = classes.metadata, view
        self.tags = self._metadata.array("B", view["_tags"])

    def element(self, array: int, size: int, index: int) -> int:
        start, count = self._metadata.array_span(array, min(size, WORD))
        return start + size * bounded(index, count - 1, "the index into the array", array)

    def entry(self, index: int, *expected: int) -> tuple[int, int]:
        """Return the tag and the address of an entry of the constant pool."""
        tag = FAILED_TAGS.get(self.tags[index], self.tags[index]) if 0 < index < len(self.tags) else 0
        if not tag or (expected and tag not in expected):
            raise Damaged(f"entry {index} of the pool at {self.view.address:#x} has the tag {tag}", self.view.address)
        return tag, self.view.address + self._types.size("ConstantPool") + index * WORD

    def _symbol(self, index: int) -> str:
        return self._metadata.pool_symbol(self.view.address, index)

    def _name_and_type(self, index: int) -> list[str]:
        return [self._symbol(part) for part in self.halves(self.entry(index, NAME_AND_TYPE)[1])]

    def halves(self, address: int) -> tuple[int, int]:
        """Return the two 16-bit indexes of an entry of the constant pool, the low one first."""
        high, low = divmod(self._memory.u32(address), 1 << 16)
        return low, high

    def constant(self, index: int, *expected: int) -> Constant:
        memory = self._memory
        tag, address = self.entry(index, *expected)
        word, (low, high) = memory.u64(address), self.halves(address)
        if tag in NUMBERS:
            return number(memory.order, NUMBERS[tag], memory.read(address, WORD))
        if tag == STRING:
            return Constant("String", self._metadata.symbol(word & ~1)) if word & ~1 else Constant("object", "patched")
        if tag == CLASS and self.view.has("_resolved_klasses"):
            return Constant("class", class_name(self._symbol(high)))
        if tag == CLASS:  # The low bit marks a name that is not resolved yet.
            name = class_name(self._metadata.symbol(word & ~1)) if word & 1 else self._classes.at(word).name
            return Constant("class", name)
        if tag in (FIELD, METHOD, INTERFACE_METHOD):
            owner = str(self.constant(low, CLASS).value)
            return Constant("field" if tag == FIELD else "method", member(owner, *self._name_and_type(high)))
        if tag == HANDLE:
            return handle(low, self.constant(high, FIELD, METHOD, INTERFACE_METHOD))
        if tag == METHOD_TYPE:
            return Constant("MethodType", self._symbol(low))
        self.entry(index, DYNAMIC, CALL_SITE)
        return Constant("dynamic", member(None, *self._name_and_type(high)))

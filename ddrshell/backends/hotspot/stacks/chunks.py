"""A stack chunk: an object that holds a continuation's frozen frames."""

from ddrshell.backends.hotspot.stacks.cpus.frames import LINKAGE
from ddrshell.model.objects import JavaObject, Objects
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import WORD

# Set in a StackChunk's flags once the collector has compressed and mapped its references. Check: as for SLOT.
# FLAG_HAS_BITMAP in oops/stackChunkOop.hpp, JDK 20 to 25.
CHUNK_HAS_BITMAP = 1 << 4
CHUNK_IS_VISITED = 1 << 3  # FLAG_GC_MODE, which a concurrent collector sets once it has encoded the references


class StackChunk:
    def __init__(self, objects: Objects, address: int) -> None:
        self._objects = objects
        chunk = JavaObject(objects, address)
        size = chunk.integer("size")
        bottom = chunk.integer("bottom") if chunk.has_field("bottom") else size - chunk.integer("argsize")
        self.start = address + (chunk.java_class.instance_size or 0)
        self.top = self.start + bounded(chunk.integer("sp"), size, "the sp of the stack chunk", address) * WORD
        self.bottom = self.start + bounded(bottom, size, "the bottom of the stack chunk", address) * WORD
        self.end = self.start + size * WORD
        self.bitmap = self.end if chunk.integer("flags") & CHUNK_HAS_BITMAP else None
        self.is_visited = bool(chunk.integer("flags") & CHUNK_IS_VISITED)
        self.deciding: list[int] = []  # the words that its frames have been read from so far, in that order
        self.compressed = self.bitmap is not None and objects.reference_size < WORD

    def require_inside(self, *addresses: int) -> None:
        for address in addresses:
            if not self.start - LINKAGE <= address <= self.end:
                raise Damaged(f"a frozen frame reaches {address:#x}, outside its chunk", self.start)

    def is_reference(self, address: int) -> bool | None:
        """Return whether the chunk's bitmap marks a slot, or None until the collector has made that bitmap."""
        if self.bitmap is None:
            return None
        byte, bit = divmod((address - self.start) // self._objects.reference_size, 8)
        return bool((self._objects.memory.u8(self.bitmap + byte) >> bit) & 1)

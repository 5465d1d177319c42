"""The allocation that a thread is failing to make, from the allocator on its stack.

Source: ObjArrayAllocator in gc/shared/memAllocator.hpp, JDK 11 to 25. It holds the thread, the class, the size in words
and the length, in that order. JDK 8 has no such object.
"""

from contextlib import suppress

from ddrshell.backends.hotspot.classes.service import HotSpotClasses
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.threads.platform import FindNativeThread, vm_part_of_stack
from ddrshell.layout.types import Types
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD


def refused_array(
    types: Types,
    native_thread: FindNativeThread,
    classes: HotSpotClasses,
    objects: Lazy[HotSpotObjects],
    thread: JavaThread,
) -> int | None:
    """The outermost allocator is the live one; deeper frames may hold remains of earlier ones."""
    stack = vm_part_of_stack(types, native_thread, thread)
    words = types.memory.words(stack.start, len(stack) // WORD) if stack else ()
    for at in reversed(range(len(words) - 3)):
        if words[at] == thread.address:
            with suppress(Damaged):
                java_class, size = classes.at(words[at + 1]), words[at + 2] * WORD
                if size == java_class.instance_size:
                    return size
                length = types.memory.i32(stack.start + (at + 3) * WORD)
                content = java_class.array_base + length * java_class.element_size
                if java_class.is_array and 0 <= size - content < objects().alignment:
                    return size
    return None

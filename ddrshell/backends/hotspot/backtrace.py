"""Where a Throwable was made: a chain of chunks, each with arrays of method numbers, bytecode indexes and classes.

Source: BacktraceBuilder in classfile/javaClasses.cpp, JDK 8 to 25. Check: the types of the arrays, and that each class
has such a method.
"""

from collections.abc import Iterator

from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.classes import JavaClass, JavaMethod
from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import chain

PARTS = ("short[]", "int[]", "java.lang.Object[]")
MAX_PARTS = 16


def backtrace(types: VmStructs, first: JavaObject) -> Iterator[tuple[JavaMethod, int | None]]:
    """Yield the method and the line of each frame, innermost first."""
    objects = first.object_model
    numbered: dict[JavaClass, dict[int, JavaMethod]] = {}
    for address in chain(first.address, lambda at: _following(JavaObject(objects, at))):
        parts = [part for part in JavaObject(objects, address).elements(0, len(PARTS)) if isinstance(part, JavaObject)]
        if tuple(part.java_class.name for part in parts) != PARTS:
            raise Damaged(f"the object at {address:#x} is not a part of a backtrace", address)
        for number, place, mirror in zip(*parts, strict=False):
            if not isinstance(mirror, JavaObject) or not isinstance(number, int) or not isinstance(place, int):
                return
            owner = mirror.mirrored_class
            if owner is None:
                raise Damaged(f"the backtrace at {address:#x} names {mirror.address:#x}, which is no class", address)
            if owner not in numbered:
                numbered[owner] = {_method_idnum(types, method): method for method in owner.methods}
            method = numbered[owner].get(number & 0xFFFF)
            if method is None:
                raise Damaged(f"{owner.name} has no method with the number {number & 0xFFFF}", address)
            # The lower half is the version of the class, which a redefinition raises. An archived class has any.
            holder = JavaObject(objects, owner.mirror)
            redefinitions = holder.integer("classRedefinedCount") if holder.has_field("classRedefinedCount") else 0
            yield method, method.line_at((place >> 16) & 0xFFFF) if redefinitions in (0, place & 0xFFFF) else None


def _following(chunk: JavaObject) -> int:
    """Return the next chunk, or 0. Its index varies, but it is the one element that looks like the chunk itself."""
    others = (part for part in chunk.elements(len(PARTS), MAX_PARTS) if isinstance(part, JavaObject))
    chunks = (part for part in others if part.java_class.name == PARTS[-1] and part.array_length == chunk.array_length)
    return next((part.address for part in chunks), 0)


def _method_idnum(types: VmStructs, method: JavaMethod) -> int:
    return types.view("Method", method.address).follow("_constMethod")["_method_idnum"]

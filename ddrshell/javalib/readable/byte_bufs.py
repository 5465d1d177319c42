"""Where the readable bytes of one of Netty's ByteBufs lie.

Source: the subclasses of ByteBuf in io/netty/buffer, Netty 4.1.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ddrshell.javalib.library_names import library_name, optional_object
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.errors import Damaged, ShellError

MAX_STEPS = 1 << 20  # through slices and components
MAX_WRAPPERS = 32


class Extent(NamedTuple):
    holder: JavaObject  # a byte[], a ByteBuffer, or a ByteBuf that has yet to be looked into
    start: int
    size: int


def is_byte_buf(java_class: JavaClass) -> bool:
    return any(library_name(owner.name) == "io.netty.buffer.ByteBuf" for owner in java_class.lineage)


def readable_extents(buf: JavaObject) -> Iterator[Extent]:
    """Yield the parts of arrays and ByteBuffers that have the bytes between the reader's index and the writer's."""
    for _ in range(MAX_WRAPPERS):  # Those that look for leaks, or refuse to be released, have no indexes.
        if buf.has_field("readerIndex") or not (inner := optional_object(buf, "buf|wrapped")):
            break
        buf = inner
    if buf.class_name.endswith(".EmptyByteBuf"):
        return
    if not buf.has_field("readerIndex"):
        raise ShellError(f"the bytes of a {buf.class_name} cannot be read")
    pending = [Extent(buf, buf.integer("readerIndex"), buf.integer("writerIndex") - buf.integer("readerIndex"))]
    for _ in range(MAX_STEPS):
        if not pending:
            return
        if is_byte_buf((extent := pending.pop()).holder.java_class):
            pending += reversed(_parts(*extent))
        else:
            yield extent
    raise Damaged(f"{buf!r} is made of more than {MAX_STEPS:,} parts", buf.address)


def _parts(buf: JavaObject, start: int, size: int) -> list[Extent]:
    """Return where some of a ByteBuf's bytes lie, one step further in."""
    if not size:
        return []
    if buf.has_field("componentCount"):
        parts = []
        for part in buf.required("components").elements(0, buf.integer("componentCount")):
            if isinstance(part, JavaObject):
                first, stop = max(start, part.integer("offset")), min(start + size, part.integer("endOffset"))
                parts.append(Extent(part.required("buf"), first + part.integer("adjustment"), max(stop - first, 0)))
        return parts
    link = next(filter(buf.has_field, ("memory", "array", "rootParent", "buffer", "buf")), None)
    if link is None:
        raise ShellError(f"the bytes of a {buf.class_name} cannot be read")
    if (holder := buf.reference(link)) is None or (holder.java_class.is_array and not holder.array_length):
        raise ShellError(f"{buf!r} has been released, so it has no bytes")
    shift = sum(buf.integer(name) for name in ("offset", "adjustment") if buf.has_field(name))
    return [Extent(holder, start + shift, size)]

"""The buffer whose memory was gone when a thread used it. Such a crash is the program's, in whatever code it falls.

Source: java/nio/Buffer.java and MappedByteBuffer.java, JDK 8 to 27; NativeMemorySegmentImpl.java, from JDK 17.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ddrshell.analysis.crash.cause import Cause
from ddrshell.analysis.crash.faults import NULL_REACH, fault_kind
from ddrshell.analysis.frame_objects import objects_in
from ddrshell.analysis.heap.queries import Heap
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import JavaThread
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import Damaged, ShellError

BUFFER = "java.nio.DirectByteBuffer"
SEGMENT = "jdk.internal.foreign.NativeMemorySegmentImpl"
EXTENTS = {BUFFER: ("address", "capacity"), SEGMENT: ("min", "length")}  # the fields with the start and the size
SEARCHED_FRAMES = 12
MAX_BUFFERS = 100_000  # of the heap's


class ReleasedBuffer(NamedTuple):
    buffer: JavaObject
    size: int
    offset: int  # of the address that faulted
    is_mapped: bool  # It was of a file.
    field: str | None = None  # that has it, in an object of the failed thread's frames, as `Class.field`


def released_buffer(vm: Vm, cause: Cause, heap: Heap | None) -> ReleasedBuffer | None:
    """Return the buffer that the address of a fault lies in, though nothing is there. `heap` widens the search."""
    trap = cause.incident().trap
    if trap is None or not (vm.has(Service.PROCESS) and vm.has(Service.FIELDS)):
        return None
    fault, address = fault_kind(vm, trap), trap.info.fault_address
    if fault is None or fault.kind != "bad address" or address is None:
        return None
    region = vm.target.region_at(address)
    if region and "r" in region.permissions:
        return None
    with vm.problems.held_back(), suppress(ShellError):  # The crash is reported with or without it.
        for candidate, field in _candidates(vm, cause, heap):
            with suppress(Damaged):
                if released := _covering(candidate, address):
                    return released._replace(field=field)
    return None


def _covering(candidate: JavaObject, address: int) -> ReleasedBuffer | None:
    for name, fields in EXTENTS.items():
        if candidate.java_class.extends(name):
            start, size = map(candidate.integer, fields)
            # A segment may be made to span all memory, and then says nothing.
            if NULL_REACH <= start <= address < start + size:
                has_file = candidate.field_of("java.nio.MappedByteBuffer", "fd") is not None
                return ReleasedBuffer(candidate, size, address - start, has_file or "Mapped" in candidate.class_name)
    return None


def _candidates(vm: Vm, cause: Cause, heap: Heap | None) -> Iterator[tuple[JavaObject, str | None]]:
    """Yield what the program's objects in the failed frames refer to, then all those objects, then the heap's."""
    thread = cause.thread()
    frames = vm.threads.frames(thread)[:SEARCHED_FRAMES] if isinstance(thread, JavaThread) else ()
    near = list(dict.fromkeys(each for frame in frames for each in objects_in(vm, frame)))
    for holder in near:
        with suppress(Damaged):
            for field in holder.java_class.instance_fields:
                value = holder.expect(field) if field.is_reference else None
                if isinstance(value, JavaObject) and not field.declared_in.name.startswith(("java.", "jdk.")):
                    yield value, f"{field.declared_in.name}.{field.name}"
    yield from ((each, None) for each in near)
    for name in EXTENTS:
        if heap and (classes := vm.classes.named(name)):
            yield from ((each, None) for each in heap.instances(classes)[:MAX_BUFFERS])

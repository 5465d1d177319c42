"""What the frames in a stack chunk refer to."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.roots.stale_words import Allocated
from ddrshell.backends.hotspot.roots.threads import running_code
from ddrshell.backends.hotspot.stacks.chunks import Chunk, chunk_frames
from ddrshell.backends.hotspot.stacks.frames import java_frames
from ddrshell.backends.hotspot.stacks.references import frame_references
from ddrshell.model.roots import VmReference
from ddrshell.model.threads import JavaThread

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot


def chunk_references(vm: "HotSpot", address: int, allocated: Allocated) -> Iterator[VmReference]:
    # A bare continuation has no thread, and messages need only a name.
    nobody = JavaThread(f"the stack chunk at {address:#x}", 0, 0, None, None, "UNKNOWN", None, virtual=True)
    for activation in chunk_frames(vm.threads.unwinder, Chunk(vm, address)):
        for frame in java_frames(vm, nobody, activation):
            targets = [*running_code(vm, frame)]
            if frame.kind != "inlined":
                references = frame_references(vm, frame)
                targets += (found.object for found in references if found.exact or found.object in allocated)
            label = f"frame of {frame.method.full_name}"
            yield from (VmReference(label, target) for target in dict.fromkeys(targets))

"""What the frames in a stack chunk refer to."""

from collections.abc import Iterator

from ddrshell.backends.hotspot.roots.stale_words import AllocatedRanges
from ddrshell.backends.hotspot.roots.threads import running_code
from ddrshell.backends.hotspot.stacks.chunks import StackChunk, chunk_frames
from ddrshell.backends.hotspot.threads.service import HotSpotThreads
from ddrshell.model.roots import VmReference
from ddrshell.model.threads import JavaThread


def chunk_references(threads: HotSpotThreads, address: int, allocated: AllocatedRanges) -> Iterator[VmReference]:
    # A bare continuation has no thread, and messages need only a name.
    nobody = JavaThread(f"the stack chunk at {address:#x}", 0, 0, None, None, "UNKNOWN", None, virtual=True)
    unwinder = threads.stacks.unwinder()
    objects = unwinder.objects()
    for activation in chunk_frames(unwinder, StackChunk(objects, address)):
        for frame in threads.java_frames.of(nobody, activation):
            targets = [*running_code(objects, frame)]
            if frame.kind != "inlined":
                references = threads.references.of(frame)
                targets += (found.object for found in references if found.exact or found.object in allocated)
            label = f"frame of {frame.method.full_name}"
            yield from (VmReference(label, target) for target in dict.fromkeys(targets))

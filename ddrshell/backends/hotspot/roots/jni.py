"""Blocks of JNI handles: every thread's local ones and, in JDK 8, the global ones.

Source: JNIHandleBlock in runtime/jniHandles.hpp, JDK 8 to 25.
"""

from collections.abc import Iterator

from ddrshell.backends.hotspot.roots.words import WordRange
from ddrshell.layout.types import Types
from ddrshell.plumbing.problems import bounded, chain

BLOCK = "JNIHandleBlock"

# JNIHandleBlock: after `_next` come `_last` and the block that PopLocalFrame returns to. Its count must be in range.
OUTER_FRAME_AFTER_NEXT = 16
FREE_HANDLE_TAG = 1  # Before JDK 14, a free handle has no tag, and points to another handle.


def handle_words(types: Types, first: int) -> Iterator[int]:
    """Yield the handles in use, also in the frames that PushLocalFrame has covered."""
    memory, link = types.memory, types.offset(BLOCK, "_next")
    statics = types.view("JNIHandles")
    deleted = statics["_deleted_handle"] if statics.has("_deleted_handle") else 0
    for frame in chain(first, lambda block: memory.u64(block + link + OUTER_FRAME_AFTER_NEXT)):
        spans = list(_spans(types, frame))
        slots = {slot for span in spans for slot in span.slots}
        for span in spans:
            for word in memory.words(*span):
                if word and word != deleted and not word & FREE_HANDLE_TAG and word not in slots:
                    yield word


def _spans(types: Types, first: int) -> Iterator[WordRange]:
    capacity = types.constant(BLOCK, "block_size_in_oops")
    for address in chain(first, lambda block: types.view(BLOCK, block)["_next"]):
        block = types.view(BLOCK, address)
        count = bounded(block["_top"], capacity, "the count of JNI handles", address)
        yield WordRange(block.address_of("_handles"), count)
        if count < capacity:  # Those that follow are left over from an earlier call.
            return

"""What the frames of many stack chunks refer to. It must agree with `chunk_references`, which reads one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.roots.stale_words import AllocatedRanges
from ddrshell.backends.hotspot.roots.threads import running_code
from ddrshell.backends.hotspot.stacks.activation import HotSpotFrame
from ddrshell.backends.hotspot.stacks.chunk_shapes import ChunkShape, chains_of, shapes_of
from ddrshell.backends.hotspot.stacks.slots import declared_locals
from ddrshell.backends.hotspot.threads.service import HotSpotThreads
from ddrshell.model.bulk import Array, BulkReader, group_positions
from ddrshell.model.fast_path import NoFastPath
from ddrshell.model.roots import BulkReferences
from ddrshell.model.signatures import TWO_SLOTS, is_reference
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems
from ddrshell.target.memory import WORD

NOBODY = JavaThread("a stack chunk", 0, 0, None, None, "UNKNOWN", None, virtual=True)
NONE = np.zeros(0, np.int64)


class FrozenSlot(NamedTuple):
    address: int  # in the example
    sp: int
    is_narrow: bool = False
    is_mapped: bool = False  # by the compiler, so that it must lead to an object
    is_exact: bool = True
    by_bitmap: bool = False  # It counts only in the chunks whose bitmap marks it.


@dataclass(eq=False, repr=False)
class BulkChunks:
    problems: Problems
    _objects: HotSpotObjects
    _threads: HotSpotThreads
    _bulk: BulkReader
    _allocated: AllocatedRanges

    def of_threads(self, threads: Sequence[JavaThread]) -> BulkReferences:
        """Return what the frames of unmounted virtual threads refer to, for those that hold and await no monitor."""
        resting = np.flatnonzero([_rests_unmounted(thread) for thread in threads])
        objects = [threads[position].object for position in resting.tolist()]
        chunks, owners, is_frozen = chains_of(self._bulk, objects)
        held = self.of_chunks(chunks, with_locks=False)
        is_frozen[owners[~held.is_done]] = False
        is_done, holders = np.zeros(len(threads), np.bool_), owners[held.holders]
        is_done[resting[is_frozen]], wanted = True, is_frozen[holders]
        return BulkReferences(is_done, resting[holders[wanted]], held.objects[wanted], held.is_exact[wanted])

    def of_chunks(self, chunks: Sequence[int] | Array, with_locks: bool = True) -> BulkReferences:
        is_done, parts = np.zeros(len(chunks), np.bool_), [(NONE, NONE, np.zeros(0, np.bool_))]
        for shape in shapes_of(self._threads.stacks.unwinder(), self._bulk, np.asarray(chunks, np.int64)):
            with self.problems.held_back() as met, suppress(Damaged, NoFastPath):
                frames = [frame for each in shape.activations for frame in self._threads.java_frames.of(NOBODY, each)]
                if with_locks or not any(map(_has_monitors, frames)):
                    references = list(self._references(shape, frames))
                    if not met:
                        is_done[shape.members] = True
                        parts += references
        return BulkReferences(is_done, *map(np.concatenate, zip(*parts, strict=True)))

    def _references(self, shape: ChunkShape, frames: Sequence[HotSpotFrame]) -> Iterator[tuple[Array, Array, Array]]:
        members = shape.members
        for target in {target for frame in frames for target in running_code(self._objects, frame)}:
            yield members, np.full(len(members), target, np.uint64).view(np.int64), np.ones(len(members), np.bool_)
        places: dict[int, FrozenSlot] = {}
        for frame in (frame for frame in frames if frame.kind != "inlined"):
            slots = _interpreted(frame, shape) if frame.activation.interpreted else _compiled_frame_slots(frame)
            for place in slots:
                places.setdefault(place.address, place)  # Arguments are the callee's locals and the caller's operands.
        for place in places.values():
            shape.example.require_inside(place.address, place.sp)
            targets = self._targets(shape, place)
            chosen = np.flatnonzero(targets)
            chosen = chosen[self._are_objects(targets[chosen], place)]
            yield members[chosen], targets[chosen], np.full(len(chosen), place.is_exact)

    def _targets(self, shape: ChunkShape, place: FrozenSlot) -> Array:
        bulk, size = self._bulk, self._objects.reference_size
        slots, is_narrow = shape.tops + (place.address - shape.example.top), place.is_narrow or shape.example.compressed
        words = bulk.words(slots, size if is_narrow else WORD)
        if place.by_bitmap:
            bits = (slots - shape.starts) // size
            words *= (bulk.words(shape.ends + (bits >> 3), 1) >> (bits & 7)) & 1
        if bulk.is_plain:
            return bulk.expanded(words) if is_narrow else words
        objects, collector = self._objects, self._objects.collector
        for member in np.flatnonzero(words).tolist():
            word, sp = words.view(np.uint64).item(member), shape.tops.item(member) + place.sp - shape.example.top
            if not place.is_exact and shape.example.is_visited and collector.is_left_over(word):
                words[member] = 0
                continue
            try:
                with self.problems.held_back():
                    end = shape.ends.item(member)
                    target = objects.from_narrow(word) if is_narrow else collector.resolve_in_frame(word, 0, sp, end)
            except Damaged:
                if place.is_mapped:
                    raise
                target = 0
            words.view(np.uint64)[member] = target
        return words

    def _are_objects(self, targets: Array, place: FrozenSlot) -> Array:
        objects, allocated = self._objects, self._allocated
        distinct, inverse = np.unique(targets, return_inverse=True)
        is_inside = allocated.surely(distinct) & (distinct % self._objects.alignment == 0)
        verdicts, inside = is_inside.copy(), np.flatnonzero(is_inside)
        if not place.is_mapped:
            for positions in group_positions(self._bulk.class_keys(distinct[inside])):
                verdicts[inside[positions]] = objects.is_object(int(distinct[inside[positions[0]]]))
        for position in np.flatnonzero(~is_inside).tolist():
            target = distinct.view(np.uint64).item(position)
            if place.is_mapped:
                verdicts[position] = objects.collector.contains(target)
            else:
                verdicts[position] = objects.is_object(target) and (place.is_exact or target in allocated)
        by_target: Array = verdicts[inverse]
        return by_target


def _rests_unmounted(thread: JavaThread) -> bool:
    return thread.virtual and not thread.carrier and thread.state != "BLOCKED" and thread.activity != "in Object.wait"


def _has_monitors(frame: HotSpotFrame) -> bool:
    state = frame.activation.interpreted
    return bool(frame.locks or (state and state.monitors) or (frame.scope and frame.scope.monitors_offset))


def _interpreted(frame: HotSpotFrame, shape: ChunkShape) -> Iterator[FrozenSlot]:
    """Yield the slots of an interpreted frame that may hold a reference."""
    state, sp = frame.activation.interpreted, frame.activation.cursor.sp
    assert state is not None
    own = state.local_slots
    if shape.example.bitmap is not None:
        yield from (FrozenSlot(address, sp, by_bitmap=True) for address in (*own, *state.stack, *state.monitors))
        return
    typed, numbers = set(state.monitors), set[int]()
    for number, (name, signature) in declared_locals(frame).items():
        if signature and is_reference(signature):
            typed.add(state.locals - number * WORD)
        elif name:
            numbers.add(state.locals - (number + (signature in TWO_SLOTS)) * WORD)
    for address in (address for address in (*own, *state.stack, *state.monitors) if address not in numbers):
        yield FrozenSlot(address, sp, is_exact=address in typed)


def _compiled_frame_slots(frame: HotSpotFrame) -> Iterator[FrozenSlot]:
    activation, code = frame.activation, frame.activation.code
    pc, sp, *_ = activation.cursor
    oop_map = code.frame_map(pc) if code else None
    if oop_map is None or activation.cursor.stub:
        raise NoFastPath("the frame has no oop map, or a stub holds some of its references")
    for place, is_narrow in oop_map.references:
        if (address := activation.address_of(place)) is None:
            raise NoFastPath("the frame keeps an object in a register")
        yield FrozenSlot(address, sp, is_narrow, is_mapped=True)

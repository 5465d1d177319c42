"""What the frames of many stack chunks refer to. It must agree with `stack_chunks.py`, which reads one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ddrshell.backends.hotspot.roots.stale_words import Allocated
from ddrshell.backends.hotspot.roots.threads import running_code
from ddrshell.backends.hotspot.stacks.activation import HotSpotFrame
from ddrshell.backends.hotspot.stacks.chunk_shapes import Shape, chains_of, shapes_of
from ddrshell.backends.hotspot.stacks.frames import java_frames
from ddrshell.backends.hotspot.stacks.slots import declared_locals, local_count
from ddrshell.model.many import Array, Many, runs_of
from ddrshell.model.roots import Held
from ddrshell.model.signatures import TWO_SLOTS, is_reference
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot

NOBODY = JavaThread("a stack chunk", 0, 0, None, None, "UNKNOWN", None, virtual=True)
NONE = np.zeros(0, np.int64)


class Place(NamedTuple):
    address: int  # in the example
    sp: int
    is_narrow: bool = False
    is_mapped: bool = False  # by the compiler, so that it must lead to an object
    is_exact: bool = True
    by_bitmap: bool = False  # It counts only in the chunks whose bitmap marks it.


class FrozenCrowds:
    def __init__(self, vm: "HotSpot", many: Many, allocated: Allocated) -> None:
        self._vm, self._many, self._allocated = vm, many, allocated

    def of_threads(self, threads: Sequence[JavaThread]) -> Held:
        resting = np.flatnonzero([_rests_unmounted(thread) for thread in threads])
        objects = np.array([threads[position].object for position in resting.tolist()], np.int64)
        chunks, owners, is_frozen = chains_of(self._many, objects)
        held = self.of_chunks(chunks, with_locks=False)
        is_frozen[owners[~held.is_done]] = False
        is_done, holders = np.zeros(len(threads), np.bool_), owners[held.holders]
        is_done[resting[is_frozen]], wanted = True, is_frozen[holders]
        return Held(is_done, resting[holders[wanted]], held.objects[wanted], held.is_exact[wanted])

    def of_chunks(self, chunks: Array, with_locks: bool = True) -> Held:
        is_done, parts = np.zeros(len(chunks), np.bool_), [(NONE, NONE, np.zeros(0, np.bool_))]
        for shape in shapes_of(self._vm, self._many, chunks):
            with self._vm.problems.held_back() as met, suppress(Damaged):
                frames = [frame for each in shape.activations for frame in java_frames(self._vm, NOBODY, each)]
                if with_locks or not any(map(_has_monitors, frames)):
                    found = list(self._references(shape, frames))
                    is_done[shape.members], parts = not met, parts if met else parts + found
        return Held(is_done, *map(np.concatenate, zip(*parts, strict=True)))

    def _references(self, shape: Shape, frames: Sequence[HotSpotFrame]) -> Iterator[tuple[Array, Array, Array]]:
        members = shape.members
        for target in {target for frame in frames for target in running_code(self._vm, frame)}:
            yield members, np.full(len(members), target, np.uint64).view(np.int64), np.ones(len(members), np.bool_)
        places: dict[int, Place] = {}
        for frame in (frame for frame in frames if frame.kind != "inlined"):
            for place in _interpreted(frame, shape) if frame.activation.interpreted else _compiled(frame):
                places.setdefault(place.address, place)  # Arguments are the callee's locals and the caller's operands.
        for place in places.values():
            shape.example.require_inside(place.address, place.sp)
            targets = self._targets(shape, place)
            chosen = np.flatnonzero(targets)
            chosen = chosen[self._are_objects(targets[chosen], place)]
            yield members[chosen], targets[chosen], np.full(len(chosen), place.is_exact)

    def _targets(self, shape: Shape, place: Place) -> Array:
        many, size = self._many, self._vm.objects.reference_size
        slots, is_narrow = shape.tops + (place.address - shape.example.top), place.is_narrow or shape.example.compressed
        words = many.words(slots, size if is_narrow else WORD)
        if place.by_bitmap:
            bits = (slots - shape.starts) // size
            words *= (many.words(shape.ends + (bits >> 3), 1) >> (bits & 7)) & 1
        if many.is_plain:
            return many.expanded(words) if is_narrow else words
        objects, collector = self._vm.objects, self._vm.collector
        for member in np.flatnonzero(words).tolist():
            word, sp = words.view(np.uint64).item(member), shape.tops.item(member) + place.sp - shape.example.top
            try:
                with self._vm.problems.held_back():
                    end = shape.ends.item(member)
                    target = objects.from_narrow(word) if is_narrow else collector.resolve_in_frame(word, 0, sp, end)
            except Damaged:
                if place.is_mapped:
                    raise
                target = 0
            words.view(np.uint64)[member] = target
        return words

    def _are_objects(self, targets: Array, place: Place) -> Array:
        vm, allocated = self._vm, self._allocated
        distinct, inverse = np.unique(targets, return_inverse=True)
        is_inside = allocated.surely(distinct) & (distinct % vm.objects.alignment == 0)
        verdicts, inside = is_inside.copy(), np.flatnonzero(is_inside)
        for positions in () if place.is_mapped else runs_of(self._many.class_keys(distinct[inside])):
            verdicts[inside[positions]] = vm.objects.is_object(int(distinct[inside[positions[0]]]))
        for position in np.flatnonzero(~is_inside).tolist():
            target = distinct.view(np.uint64).item(position)
            if verdict := vm.collector.contains(target):
                verdict = place.is_mapped or (vm.objects.is_object(target) and (place.is_exact or target in allocated))
            verdicts[position] = verdict
        by_target: Array = verdicts[inverse]
        return by_target


def _rests_unmounted(thread: JavaThread) -> bool:
    return thread.virtual and not thread.carrier and thread.state != "BLOCKED" and thread.activity != "in Object.wait"


def _has_monitors(frame: HotSpotFrame) -> bool:
    state = frame.activation.interpreted
    return bool(frame.locks or (state and state.monitors) or (frame.scope and frame.scope.monitors_offset))


def _interpreted(frame: HotSpotFrame, shape: Shape) -> Iterator[Place]:
    state, sp = frame.activation.interpreted, frame.activation.cursor.sp
    assert state is not None
    own = range(state.locals, state.locals - local_count(state) * WORD, -WORD)
    if shape.example.bitmap is not None:
        yield from (Place(address, sp, by_bitmap=True) for address in (*own, *state.stack, *state.monitors))
        return
    typed, numbers = set(state.monitors), set[int]()
    for number, (name, signature) in declared_locals(frame).items():
        if signature and is_reference(signature):
            typed.add(state.locals - number * WORD)
        elif name:
            numbers.add(state.locals - (number + (signature in TWO_SLOTS)) * WORD)
    for address in (address for address in (*own, *state.stack, *state.monitors) if address not in numbers):
        yield Place(address, sp, is_exact=address in typed)


def _compiled(frame: HotSpotFrame) -> Iterator[Place]:
    activation, code = frame.activation, frame.activation.code
    pc, sp, *_ = activation.cursor
    oop_map = code.oop_map_at(pc) or (code.first_oop_map() if code.is_native else None) if code else None
    if oop_map is None or activation.cursor.stub:
        raise Damaged("the frame needs the long way", pc)
    for place, is_narrow in oop_map.references:
        if (address := activation.address_of(place)) is None:
            raise Damaged("the frame needs the long way", pc)
        yield Place(address, sp, is_narrow, is_mapped=True)

"""The monitors of compiled frames whose maps cannot be trusted, from the lock words of the frames' objects.

A loop that is compiled while it runs takes over the interpreter's frame. The VM drops that frame's monitor records
(codert_vm/dlt.c), and the new code's maps know only the monitors that it entered itself. And a frame that was stopped
between two GC points has no map of its own.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from ddrshell.backends.openj9.numbers import set_bits
from ddrshell.backends.openj9.stacks.frames import JavaStack, OpenJ9Frame
from ddrshell.backends.openj9.stacks.layout import StackLayout
from ddrshell.backends.openj9.stacks.locks import can_be_own
from ddrshell.model.classes import STATIC, SYNCHRONIZED
from ddrshell.model.threads import MAX_FRAMES, FrameLock
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD


def correct_locks(layout: StackLayout, stack: JavaStack, entries_of: Callable[[int], int]) -> None:
    """Make these frames' locks agree with `entries_of`, which says how often the thread has entered an object."""

    def entries(address: int) -> int:
        with suppress(Damaged):  # The word may be no reference at all.
            return min(entries_of(address), MAX_FRAMES)
        return 0

    for frame in stack.frames:
        if frame.approximate:
            frame.locks = [lock for lock in frame.locks if lock.eliminated or entries(lock.object)]
    incomplete = [frame for frame in stack.frames if frame.kind == "compiled" and _may_lack_locks(frame)]
    if not incomplete:
        return
    shown = Counter(lock.object for frame in stack.frames for lock in frame.locks)
    for frame in reversed(incomplete):
        for address in objects_in(layout, stack, frame):
            for _ in range(entries(address) - shown[address]):
                _add_lock(layout, frame, address)
                shown[address] += 1


def objects_in(layout: StackLayout, stack: JavaStack, frame: OpenJ9Frame) -> list[int]:
    """Return the objects that a compiled frame refers to, by the nearest map, or else by all of its words.

    A dead slot may point to an old copy of a locked object, which still has the lock word.
    """
    physical, objects = frame.physical, layout.objects()
    body, interruption = physical.body, stack.start.interruption
    gc_map = body.site(physical.instruction).gc_map if body else None
    if body and gc_map:
        slots = [physical.bp + offset for offset in body.offsets(gc_map.slots)]
        slots += [physical.registers[number] for number in set_bits(gc_map.registers) if number in physical.registers]
    else:
        slots = list(range(physical.sp, physical.arg0 + WORD, WORD))
    words = [layout.memory.u64(slot) for slot in slots]
    if interruption and frame.approximate:
        words += interruption.registers.values()
    if frame.method.modifiers & STATIC and frame.method.modifiers & SYNCHRONIZED:
        words.append(frame.method.owner.mirror)
    addresses = []
    for word in dict.fromkeys(words):
        with suppress(Damaged):
            if objects.regions.contains(word):
                addresses.append(objects.current(word))
    return addresses


def _may_lack_locks(frame: OpenJ9Frame) -> bool:
    body = frame.physical.body
    return frame.physical.built and (frame.approximate or (body is not None and body.is_loop_transfer))


def _add_lock(layout: StackLayout, frame: OpenJ9Frame, address: int) -> None:
    """Add an entry that the maps lack. It is older than the frame's others, except for the method's own."""
    own = [lock for lock in frame.locks if lock.how == "synchronized method"]
    if frame.method.modifiers & SYNCHRONIZED and not own and can_be_own(layout, frame.method, address):
        frame.locks = [FrameLock(address, "synchronized method"), *frame.locks]
    else:
        frame.locks = [*own, FrameLock(address, "bytecode"), *frame.locks[len(own) :]]

"""Holds one object's header, class, size, references and lock against each other."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ddrshell.analysis.heap.object_slots import slots_to_check
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.analysis.locks.ownership import Locking
from ddrshell.model.classes import ABSTRACT, INTERFACE
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.signatures import type_name
from ddrshell.model.subtypes import fits_signature, is_subtype
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.errors import Damaged, Fault
from ddrshell.plumbing.text import counted, quoted
from ddrshell.target.memory import WORD

MAX_FLAWS = 100
INITIALISATION_LOCKS = ("int[]", "java.lang.J9VMInternals$ClassInitializationLock")  # HotSpot's, and OpenJ9's
MADE_BY_VM = "java.lang.VirtualMachineError"  # HotSpot keeps one ready, abstract though it is.
# Where a class is no array, some releases of HotSpot keep its initialisation lock in this field.
BORROWED_FIELD = ("java.lang.Class", ".componentType", "int[]")


class Flaw(NamedTuple):
    message: str
    address: int  # of the value that is wrong
    size: int = WORD

    def words(self, obj: JavaObject) -> str | None:
        """Return the wrong value in hex, or None if the dump lacks it."""
        memory, step = obj.object_model.memory, min(self.size, WORD)
        if not memory.readable(self.address, self.size):
            return None
        words = (memory.integer(at, step) for at in range(self.address, self.address + self.size, step))
        return " ".join(f"{word:#0{2 + 2 * step}x}" for word in words)


class CheckedPart(NamedTuple):
    name: str
    flaws: list[Flaw]  # at most MAX_FLAWS
    whole: bool  # Bytes that the dump lacks are a problem and no flaw: the object may be intact.

    @property
    def is_cut_short(self) -> bool:
        return len(self.flaws) >= MAX_FLAWS


def check_object(heap: HeapStages, obj: JavaObject) -> Iterator[CheckedPart]:
    for part, check in CHECKS.items():
        flaws: list[Flaw] = []
        with heap.problems.watched() as unread:
            try:
                flaws.extend(islice(check(heap, obj), MAX_FLAWS))
            except Fault as fault:
                heap.problems.report(f"{obj.address:#x} could not be checked in full: {fault}", fault.address)
            except Damaged as damage:
                flaws.append(Flaw(str(damage), obj.address, 2 * WORD))
        yield CheckedPart(part, flaws, not unread)
        if (part == "header" and unread) or (part in ("header", "size") and flaws):
            return  # All that follows rests on these.


def _header(heap: HeapStages, obj: JavaObject) -> Iterator[Flaw]:
    heap.vm.objects.class_of(obj.address)
    yield from ()


def _class(heap: HeapStages, obj: JavaObject) -> Iterator[Flaw]:
    own = obj.java_class
    if not own.is_array and own.modifiers & (ABSTRACT | INTERFACE) and own.name != MADE_BY_VM:
        yield Flaw(f"the header names {own.name}, which is abstract", obj.address, 2 * WORD)
    if own.lineage[-1].name != "java.lang.Object":
        yield Flaw(f"the superclasses of {own.name} end at {own.lineage[-1].name}", own.address)
    if own.mirror and heap.vm.objects.mirrored_class(own.mirror) is not own:
        yield Flaw(f"the Class object of {own.name} does not lead back to it", own.mirror, 2 * WORD)


def _size(heap: HeapStages, obj: JavaObject) -> Iterator[Flaw]:
    shape, start = heap.vm.heap_shape, obj.address
    end, limit, kind = start + shape.extent_of(start), None, None
    for space in shape.spaces():
        if space.start <= start < space.end:
            limit, kind = space.end, space.kind
        elif limit == space.start and space.kind == kind == "humongous":
            limit = space.end
    if limit is not None and kind == "free":
        yield Flaw("it lies in a region that is free", start, 2 * WORD)
    elif limit is not None and end > limit:
        message = f"its {counted(end - start, 'byte')} reach past the end of its {kind} space at {limit:#x}"
        yield Flaw(message, start, 3 * WORD)


def _references(heap: HeapStages, obj: JavaObject) -> Iterator[Flaw]:
    objects, component = heap.vm.objects, obj.java_class.component
    for label, slot in slots_to_check(heap, obj):
        try:
            target = objects.wrap(objects.reference_at(slot))
            own = target and target.java_class
        except Fault as fault:
            heap.problems.report(f"{label}: {fault}", fault.address)
            continue
        except Damaged as damage:
            yield Flaw(f"{label} refers to no object: {damage}", slot.address, objects.slot_size(slot))
            continue
        if not target or not own or (obj.java_class.name, label, own.name) == BORROWED_FIELD:
            continue
        if component and component.may_be_interface:
            continue
        if not (is_subtype(own, component) if component else fits_signature(own, slot.signature)):
            message = f"{label} is declared {type_name(slot.signature)}, but refers to a {own.name}"
            yield Flaw(f"{message} at {target.address:#x}", slot.address, objects.slot_size(slot))


def _lock(heap: HeapStages, obj: JavaObject) -> Iterator[Flaw]:
    locking, address = Locking(heap.vm), obj.address
    if reason := heap.vm.missing(Service.MONITORS):
        heap.problems.report(f"the lock of {address:#x} was not checked: {reason}")
        return
    try:
        monitor = locking.monitor(address)
    except Damaged as damage:
        if heap.vm.locks.world_stop():  # A collection may be using the header.
            heap.problems.report(f"the lock of {address:#x}: {damage}", damage.address)
            return
        raise Damaged(str(damage), address) from damage
    state = monitor.state
    owner = quoted(state.owner.name) if state.owner else "no thread"
    messages = []
    if state.lost_owner is not None:
        messages.append(f"it is locked ({state.kind}) by {state.lost_owner:#x}, which is no living thread")
    if monitor.waiting and state.address is None:
        messages.append(f"{quoted(monitor.waiting[0].name)} waits in its monitor, but it has none: it is {state.kind}")
    for thread in heap.vm.threads.all():
        least, most = _entries(locking, thread, address)
        if thread.state == "RUNNABLE":
            continue  # It may have been stopped between changing the lock and noting that in its frame.
        if least and thread is not state.owner:
            messages.append(f"{quoted(thread.name)} has entered it, but its lock ({state.kind}) names {owner}")
        elif thread is state.owner and not _is_locked_by_vm(obj) and not least <= (state.entries or most) <= most:
            counts = f"{counted(state.entries or 0, 'entry', 'entries')} by {owner}"
            messages.append(f"its lock ({state.kind}) counts {counts}, whose frames have made {most:,}")
    yield from (Flaw(message, address, 2 * WORD) for message in messages)


def _entries(locking: Locking, thread: JavaThread, address: int) -> tuple[int, int]:
    """Return how often a thread has entered a monitor: without, and with, the entries that the compiler eliminated."""
    entries = [entry for hold in locking.monitor_holds(thread) if hold.object == address for entry in hold.entries]
    return sum(entry.times for entry in entries if not entry.eliminated), sum(entry.times for entry in entries)


def _is_locked_by_vm(obj: JavaObject) -> bool:
    """Return whether the VM may lock the object outside any frame, while it loads or initialises a class."""
    return obj.java_class.extends("java.lang.ClassLoader") or obj.java_class.name in INITIALISATION_LOCKS


CHECKS = {"header": _header, "class": _class, "size": _size, "references": _references, "lock": _lock}

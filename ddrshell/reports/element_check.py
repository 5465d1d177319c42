"""Holds one object's header, class, size, references and lock against each other."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ddrshell.describe import thread_text
from ddrshell.dump.memory import WORD
from ddrshell.errors import Damaged, Fault
from ddrshell.jvm.classes import ABSTRACT, INTERFACE
from ddrshell.jvm.locking import Locking
from ddrshell.jvm.names import type_name
from ddrshell.jvm.objects import JavaObject
from ddrshell.jvm.subtypes import fits_signature, is_subtype
from ddrshell.jvm.threads import JavaThread
from ddrshell.records import Pointer, Record, note, record
from ddrshell.reports.element_references import slots_to_check
from ddrshell.reports.questions import answer
from ddrshell.session import Session
from ddrshell.text import counted

MAX_FINDINGS = 100
MADE_BY_VM = "java.lang.VirtualMachineError"  # HotSpot keeps one ready, abstract though it is.
# Where a class is no array, some releases of HotSpot keep its initialisation lock in this field.
BORROWED_FIELD = ("java.lang.Class", ".componentType", "int[]")


class Finding(NamedTuple):
    message: str
    address: int  # of the value that is wrong
    size: int = WORD


Check = Callable[[Session, JavaObject], Iterator[Finding]]


def check_records(session: Session, found: JavaObject) -> Iterator[Record]:
    """Bytes that the dump lacks are a problem and not a finding: the object may be sound."""
    parts: list[str] = []
    whole = True
    for part, check in CHECKS.items():
        with session.problems.held_back() as unread:
            findings = _findings(check, session, found)
        parts += [part] * len(findings)
        session.problems.repeat(unread)
        whole &= not unread
        yield from (_finding_record(session, found, part, finding) for finding in findings)
        if (part == "header" and unread) or (part in ("header", "size") and findings):
            break  # All that follows rests on these.
    if parts:
        most = "at least " * any(parts.count(part) >= MAX_FINDINGS for part in CHECKS)
        reason = f"{most}{counted(len(parts), 'finding')}, in its {' and '.join(dict.fromkeys(parts))}"
    else:
        reason = "its header, class, size, references and lock agree" if whole else "no finding in what could be read"
    yield answer("check", found, False if parts else whole or None, reason, findings=len(parts))
    if "references" in parts:
        yield note("Garbage may refer to anything; --reach tells whether this object is live.")


def _findings(check: Check, session: Session, found: JavaObject) -> list[Finding]:
    findings: list[Finding] = []
    try:
        for finding in check(session, found):
            findings.append(finding)
            if len(findings) == MAX_FINDINGS:
                break
    except Damaged as damage:
        if isinstance(damage, Fault):
            session.problems.report(f"{found.address:#x} could not be checked in full: {damage}", damage.address)
        else:
            findings.append(Finding(str(damage), found.address, 2 * WORD))
    return findings


def _finding_record(session: Session, found: JavaObject, part: str, finding: Finding) -> Record:
    message, address, size = finding
    value = None
    if session.memory.readable(address, size):
        step = min(size, WORD)
        words = (session.memory.integer(at, step) for at in range(address, address + size, step))
        value = " ".join(f"{word:#0{2 + 2 * step}x}" for word in words)
    lines = [f"{part}: {message}", *([f"  {address:#x} holds {value}"] if value else [])]
    return record("finding", lines, object=found, part=part, message=message, address=Pointer(address), value=value)


def _header(session: Session, found: JavaObject) -> Iterator[Finding]:
    session.vm.objects.class_of(found.address)
    yield from ()


def _class(session: Session, found: JavaObject) -> Iterator[Finding]:
    own = found.java_class
    if not own.is_array and own.modifiers & (ABSTRACT | INTERFACE) and own.name != MADE_BY_VM:
        yield Finding(f"the header names {own.name}, which is abstract", found.address, 2 * WORD)
    if own.lineage[-1].name != "java.lang.Object":
        yield Finding(f"the superclasses of {own.name} end at {own.lineage[-1].name}", own.address)
    if own.mirror and session.vm.objects.mirrored_class(own.mirror) is not own:
        yield Finding(f"the Class object of {own.name} does not lead back to it", own.mirror, 2 * WORD)


def _size(session: Session, found: JavaObject) -> Iterator[Finding]:
    shape, start = session.vm.heap_shape, found.address
    end, limit, kind = start + shape.extent_of(start), None, None
    for space in shape.spaces():
        if space.start <= start < space.end:
            limit, kind = space.end, space.kind
        elif limit == space.start and space.kind == kind == "humongous":
            limit = space.end
    if limit is not None and kind == "free":
        yield Finding("it lies in a region that is free", start, 2 * WORD)
    elif limit is not None and end > limit:
        message = f"its {counted(end - start, 'byte')} reach past the end of its {kind} space at {limit:#x}"
        yield Finding(message, start, 3 * WORD)


def _references(session: Session, found: JavaObject) -> Iterator[Finding]:
    objects, component = session.vm.objects, found.java_class.component
    for label, slot in slots_to_check(session, found):
        try:
            target = objects.wrap(objects.reference_at(slot))
            own = target and target.java_class
        except Damaged as damage:
            if isinstance(damage, Fault):
                session.problems.report(f"{label}: {damage}", damage.address)
            else:
                yield Finding(f"{label} refers to no object: {damage}", slot.address, objects.slot_size(slot))
            continue
        if not target or not own or (found.java_class.name, label, own.name) == BORROWED_FIELD:
            continue
        if not (is_subtype(own, component) if component else fits_signature(own, slot.signature)):
            message = f"{label} is declared {type_name(slot.signature)}, but refers to a {own.name}"
            yield Finding(f"{message} at {target.address:#x}", slot.address, objects.slot_size(slot))


def _lock(session: Session, found: JavaObject) -> Iterator[Finding]:
    locking, address = session.service(Locking), found.address
    try:
        monitor = locking.monitor(address)
    except Damaged as damage:
        if session.vm.locks.world_stop():  # A collection may be using the header.
            session.problems.report(f"the lock of {address:#x}: {damage}", damage.address)
            return
        raise Damaged(str(damage), address) from damage
    state = monitor.state
    owner = thread_text(state.owner) if state.owner else "no thread"
    messages = []
    if state.lost_owner is not None:
        messages.append(f"it is locked ({state.kind}) by {state.lost_owner:#x}, which is no living thread")
    if monitor.waiting and state.address is None:
        messages.append(f"{thread_text(monitor.waiting[0])} waits in its monitor, but it has none: it is {state.kind}")
    for thread in session.vm.threads.all():
        least, most = _entries(locking, thread, address)
        if thread.state == "RUNNABLE":
            continue  # It may have been stopped between changing the lock and noting that in its frame.
        if least and thread is not state.owner:
            messages.append(f"{thread_text(thread)} has entered it, but its lock ({state.kind}) names {owner}")
        elif thread is state.owner and not _is_locked_by_vm(found) and not least <= (state.entries or most) <= most:
            counts = f"{counted(state.entries or 0, 'entry', 'entries')} by {owner}"
            messages.append(f"its lock ({state.kind}) counts {counts}, whose frames have made {most:,}")
    yield from (Finding(message, address, 2 * WORD) for message in messages)


def _entries(locking: Locking, thread: JavaThread, address: int) -> tuple[int, int]:
    """Without and with those that the compiler eliminated."""
    entries = [entry for hold in locking.monitor_holds(thread) if hold.object == address for entry in hold.entries]
    return sum(entry.times for entry in entries if not entry.eliminated), sum(entry.times for entry in entries)


def _is_locked_by_vm(found: JavaObject) -> bool:
    """The VM locks these outside any frame while it loads or initialises a class."""
    own = found.java_class
    return own.extends("java.lang.ClassLoader") or own.name in (
        "int[]",
        "java.lang.J9VMInternals$ClassInitializationLock",
    )


CHECKS: dict[str, Check] = {"header": _header, "class": _class, "size": _size, "references": _references, "lock": _lock}

from collections.abc import Iterator
from itertools import islice
from typing import Annotated

from ddrshell.analysis.crash.stack_places import StackPlace, stack_place
from ddrshell.analysis.native.unwinder import Unwinder
from ddrshell.api import (
    Fields,
    JavaObject,
    JavaThread,
    Pointer,
    Record,
    Service,
    Session,
    ShellError,
    Value,
    caveat,
    frame_text,
    heading,
    note,
    record,
)
from ddrshell.target.memory import WORD

from ._stacks import thread_title

ROWS = 100
Match = tuple[JavaThread, int | None, StackPlace]


class StackValueFields(Fields, kind="stack_value"):
    thread: JavaThread
    address: Pointer | None  # of the slot; None for a register or a constant
    depth: int | None
    method: str | None
    part: str | None


def run(
    session: Session,
    value: Annotated[Value, "an object, an address or a number"],
    *,
    all_: Annotated[bool, f"every place, not the first {ROWS}"] = False,
) -> Iterator[Record]:
    """Find the stack slots that hold a value, with their frames.

    It searches the part in use of every thread's stack, virtual threads included. On OpenJ9 that is the Java stack;
    '!find --pointer' searches the C stacks too. A slot may be dead, and hold what an earlier call left there.

    Example:
        !findstackvalue java.lang.System.out
    """
    session.require(Service.PROCESS)
    word = value.as_integer()
    if not -(1 << 63) <= word < 1 << 64:
        raise ShellError(f"{value.text} does not fit in a stack slot")
    word %= 1 << 64
    matches, shown = _matches(session, word), None
    for thread, slot, place in islice(matches, session.scope.row_limit(ROWS, all_)):
        if thread is not shown:
            yield heading(thread_title(shown := thread))
        yield _record(thread, slot, place)
    if next(matches, None):
        yield caveat("There are more places; --all shows them.")
    if shown is None:
        yield note(f"No stack holds {word:#x}{session.problems.among('stacks')}.")


def _matches(session: Session, word: int) -> Iterator[Match]:
    may_be_encoded = session.vm.threads.encodes_references and session.vm.objects.is_object(word)
    reported: set[int] = set()
    for thread in session.threads():
        with session.problems.guard(f"the stack of {thread.name}"):
            for slot, part in _slots_with(session, thread, word):
                reported.add(slot)
                match: Match = thread, slot, StackPlace(None, None, None)
                with session.problems.guard(f"the frame of {thread.name} that has {slot:#x}"):
                    match = _placed(session, thread, slot, part)
                yield match
            if may_be_encoded:
                yield from _encoded(session, thread, session.wrap(word), reported)


def _slots_with(session: Session, thread: JavaThread, word: int) -> Iterator[tuple[int, range]]:
    memory = session.memory
    for part in session.vm.threads.stack_parts(thread):
        if part and not memory.readable(part.start, len(part)):
            message = f"the dump lacks some of the stack of {thread.name}, from {part.start:#x} to {part.stop:#x}"
            session.problems.report(message, part.start)
        places = memory.find(memory.order.bytes_of(word), part.start, part.stop)
        yield from ((slot, part) for slot in places if not slot % WORD)


def _placed(session: Session, thread: JavaThread, slot: int, part: range) -> Match:
    unwinder = session.service(Unwinder)
    place = stack_place(unwinder, thread, part, slot, None)
    # On HotSpot a virtual thread runs on its carrier's stack.
    mounted = None if place.frame or thread.virtual else session.vm.threads.mounted_on(thread)
    if mounted and (inner := stack_place(unwinder, mounted, part, slot, None)).frame:
        return mounted, slot, inner
    return thread, slot, place


def _encoded(session: Session, thread: JavaThread, obj: JavaObject, reported: set[int]) -> Iterator[Match]:
    """Yield the slots that refer to an object by another word: compressed, coloured, or its address before a move."""
    for depth, frame in enumerate(session.frames(thread)):
        for slot in session.slots(frame):
            if slot.value == obj and slot.address not in reported:
                part = f"{slot.role} {slot.number}{f' ({slot.name})' if slot.name else ''} of"
                yield thread, slot.address, StackPlace(depth, frame, part)


def _record(thread: JavaThread, slot: int | None, place: StackPlace) -> Record:
    depth, frame, part = place
    fields = StackValueFields(
        thread=thread,
        address=None if slot is None else Pointer(slot),
        depth=depth,
        method=frame.method.full_name if frame else None,
        part=part.removesuffix(" of") if part else None,
    )
    where = f"{part} #{depth} {frame_text(frame)}" if frame else part or "in no frame that is known"
    return record(fields, f"  {fields.address or 'no slot'}  {where}")

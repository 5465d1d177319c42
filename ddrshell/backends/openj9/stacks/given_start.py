"""Starts a walk at a compiled frame that a user names, where the thread's own saved state leads nowhere."""

from collections.abc import Iterator
from contextlib import suppress

from ddrshell.backends.openj9.stacks.layout import StackLayout
from ddrshell.backends.openj9.stacks.walker import POINTER_TAGS, EntryStorage, Interruption, StackStart, walk
from ddrshell.backends.openj9.stacks.x86_64 import frame_is_built
from ddrshell.plumbing.errors import Damaged, ShellError, Unsupported
from ddrshell.plumbing.problems import chain
from ddrshell.target.memory import WORD

SEARCHED_FOR_RETURN = 16  # words below a frame, where its callee or the VM keeps the return address
MAX_ENTRIES = 1000  # calls from C into Java on one stack


def given_start(layout: StackLayout, usual: StackStart, sp: int, pc: int, storage: int | None) -> StackStart:
    """Return the start at a compiled frame. Without a J9VMEntryLocalStorage, take the first that leads to the end."""
    if not layout.reads_compiled:
        raise Unsupported(f"compiled frames from {layout.target.arch.name} cannot be read")
    body = layout.code.body_at(pc)
    if body is None:
        raise ShellError(f"{pc:#x} is in no compiled method")
    below = max(sp - WORD * SEARCHED_FOR_RETURN, usual.extent.start)
    after_call = pc in layout.memory.words(below, (sp - below) // WORD)
    interruption = Interruption({}, pc, sp, after_call or frame_is_built(layout.memory, body, pc), after_call)
    given = storage and EntryStorage.of(layout.types.view("J9VMEntryLocalStorage", storage))
    entries, j2i_frames = [given] if given else list(_entries(layout, usual)), _j2i_frames(layout, usual)
    # The interpreter's call of this code is the nearest above it of those on record.
    calls = [*(entry.i2j for entry in entries), *(frame + layout.j2i.offset("i2jState") for frame in j2i_frames)]
    places = {layout.types.view("J9I2JState", call)["returnSP"] & ~POINTER_TAGS: call for call in filter(None, calls)}
    i2j = places.get(min((place for place in places if place > sp), default=0), 0)
    base = usual._replace(
        interruption=interruption,
        skips_compiled=False,
        j2i=next((frame for frame in j2i_frames if frame > sp), 0),
        decompilation=_decompilation_above(layout, usual, sp),
    )
    starts = [base._replace(entry=entry._replace(i2j=i2j)) for entry in entries]
    return next((start for start in starts if _reaches_end(layout, start)), starts[0])


def _entries(layout: StackLayout, start: StackStart) -> Iterator[EntryStorage]:
    yield start.entry
    with suppress(Damaged):  # The walk reports it, if it needs one of the rest.
        older = layout.types.view("J9VMEntryLocalStorage", start.entry.older)
        yield from map(EntryStorage.of, older.linked("oldEntryLocalStorage", limit=MAX_ENTRIES))


def _j2i_frames(layout: StackLayout, start: StackStart) -> list[int]:
    frames, link = [], layout.j2i.offset("previousJ2iFrame")
    with suppress(Damaged):
        for frame in chain(start.owner["j2iFrame"], lambda frame: layout.memory.u64(frame + link)):
            if frame not in start.extent:
                break
            frames.append(frame)
    return frames


def _decompilation_above(layout: StackLayout, start: StackStart, sp: int) -> int:
    records = layout.types.view("J9JITDecompilationInfo", start.owner["decompilationStack"]).linked("next")
    return next((record.address for record in records if record["pcAddress"] >= sp), 0)


def _reaches_end(layout: StackLayout, start: StackStart) -> bool:
    with layout.problems.held_back(), suppress(Damaged):
        return bool(list(walk(layout, start)))
    return False

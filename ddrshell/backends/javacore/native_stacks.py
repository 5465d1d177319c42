"""The native frames that a javacore lists, without those that wrote it."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from ddrshell.backends.javacore.file import HEX, Entry
from ddrshell.model.listings import ListedFrame

# As in `name+0x10 (file.c:12, 0x7F00 [library+0x100])`, of which any part may be missing.
PLACE = re.compile(r"(?:\(|, )" + HEX + r"(?: \[([^\[\]]{1,300})\+" + HEX + r"\])?\)$")
SYMBOL = re.compile(r"\+" + HEX + "$")
WRITERS = re.compile(r"(lib)?j9(prt|dmp)")  # the port library, which walks stacks, and the dump library
HANDLERS = ("mainSynchSignalHandler", "masterSynchSignalHandler", "KiUserExceptionDispatcher", "_sigtramp")
TRAMPOLINES = re.compile(r"lib(c|pthread|system_platform)[-.]|linux-vdso|\[vdso")
LEAST_WRITERS = 3  # A thread that merely sleeps or reads in the port library has fewer frames there.


def library_name(path: str, is_windows: bool) -> str:
    """Return a library's file name. On Windows the VM leaves out the extension."""
    name = path.replace("\\", "/").rpartition("/")[2]
    return f"{name}.dll" if is_windows and "." not in name and name not in ("java", "javaw") else name


def listed_frames(entries: Iterable[Entry], is_windows: bool) -> list[ListedFrame]:
    return [_frame(entry, is_windows) for entry in entries if entry.tag == "4XENATIVESTACK"]


def below_writer(frames: Sequence[ListedFrame]) -> Sequence[ListedFrame]:
    """Return the frames without the handler in which the thread walked its own stack for the javacore."""
    count = sum(1 for _ in takewhile(lambda frame: WRITERS.match(frame.library or ""), frames))
    return _after_trampoline(frames[count:]) if count >= LEAST_WRITERS else frames


def below_handler(frames: Sequence[ListedFrame]) -> Sequence[ListedFrame] | None:
    """Return the frames that a fault interrupted, or None if no symbol shows where they start."""
    depths = [depth for depth, frame in enumerate(frames) if frame.symbol in HANDLERS]
    return _after_trampoline(frames[depths[-1] + 1 :]) if depths else None


def _after_trampoline(frames: Sequence[ListedFrame]) -> Sequence[ListedFrame]:
    if not frames or not TRAMPOLINES.match(frames[0].library or ""):
        return frames
    return frames[1:] if re.search("^$|restore_rt|sigreturn|sigtramp|sigaction", frames[0].symbol or "") else frames


def _frame(entry: Entry, is_windows: bool) -> ListedFrame:
    if bare := re.fullmatch("(?=0x)" + HEX, entry.text):
        return ListedFrame(int(bare[1], 16), dump_line=entry.line)
    place = PLACE.search(entry.text)
    if place is None:
        return ListedFrame(symbol=entry.text, dump_line=entry.line)
    name = entry.text[: max(entry.text.rfind("(", 0, place.start() + 1), 0)].strip()
    library = library_name(place[2], is_windows) if place[2] and place[2] != "<unknown>" else None
    offset = int(place[3], 16) if library else None
    if name:
        symbol = SYMBOL.search(name)
        name, offset = (name[: symbol.start()], int(symbol[1], 16)) if symbol else (name, None)
    return ListedFrame(int(place[1], 16), name or None, offset, library, dump_line=entry.line)


def library_start(entry: Entry, is_windows: bool) -> tuple[str, int] | None:
    """Return the name and the address of the library that a frame lies in, or None if it names none."""
    place = PLACE.search(entry.text)
    if place is None or place[2] in (None, "<unknown>") or int(place[3], 16) > int(place[1], 16):
        return None
    return library_name(place[2], is_windows), int(place[1], 16) - int(place[3], 16)

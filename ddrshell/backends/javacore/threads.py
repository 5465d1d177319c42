"""A javacore's threads, with their states and Java frames."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ddrshell.backends.javacore.file import HEX, Entry, Sections
from ddrshell.backends.text.listing import Listing
from ddrshell.javalib.thread_states import PINNED, UNKNOWN, Status
from ddrshell.model.classes import NamedMethod
from ddrshell.model.services import JAVACORE
from ddrshell.model.signatures import type_name
from ddrshell.model.threads import FrameKind, JavaThread, NamedFrame, State
from ddrshell.plumbing.problems import Problems
from ddrshell.target.moment import LASTING_THREADS

HEADINGS = ("3XMTHREADINFO", "3XMVTHDINFO")
NAME_END = re.compile(r'" +\(?(?:J9VMThread|TID|J9VMContinuation):')
FIELD = re.compile(r"\b(J9VMThread|TID|sys_thread_t|Thread|CarrierThread|ID|getId|flags|from|to|rawStateValue):" + HEX)
STATE = re.compile(r"\bstate:([A-Z?]{1,2})")
CPU_TIME = re.compile(r"total: (\d{1,12}(?:\.\d{1,9})?) secs")
OBJECT = re.compile(r"(\S{1,1000}?)@" + HEX)
ENTERED = re.compile(r"\(entered lock: " + OBJECT.pattern + r"(?:, entry count: (\d{1,9}))?")
SOURCE = re.compile(r"([^:()]*+)(?::(\d{1,9}))?")
COMPILED = "(Compiled Code)"
MAX_ENTRIES = 100  # of one monitor, that one frame is shown to make
# J9_PUBLIC_FLAGS_* in oti/j9consts.h, from IBM Java 8 on.
VM_ACCESS = 0x20
TIMED = 0x80000
SLEEPING = 0x400
FLAGGED_STATES = {0x200: "B", 0x20000: "P", 0x100 | SLEEPING: "CW"}  # BLOCKED, PARKED and WAITING
TIMED_METHODS = ("parkNanos", "parkUntil")
SLEEPS = ("java.lang.Thread.sleep", "java.lang.VirtualThread.sleep")
PARKS = ("sun.misc.Unsafe.park", "jdk.internal.misc.Unsafe.park", "java.lang.VirtualThread.park")
WAITS = "java.lang.Object.wait"
TELLING_DEPTH = 7  # innermost frames that show how a thread stopped
ENTERING = Status("BLOCKED", "entering a monitor")
OTHER_STATES = {"S": Status("RUNNABLE", "suspended"), "Z": Status("TERMINATED"), "I": Status("RUNNABLE", "interrupted")}


@dataclass(eq=False)
class Paragraph:
    """The lines of one thread."""

    heading: Entry
    is_current: bool  # The VM wrote the file on this thread.
    name: str | None  # None if it is not attached to the VM
    entries: list[Entry] = field(default_factory=list)
    numbers: dict[str, int] = field(default_factory=dict)  # the hexadecimal fields, by their labels
    state: str = ""

    @property
    def address(self) -> int:
        return self.numbers.get("J9VMThread") or self.numbers.get("TID", 0)

    def text(self, tag: str) -> str:
        return next((entry.text for entry in self.entries if entry.tag == tag), "")


def paragraphs(sections: Sections) -> Iterator[Paragraph]:
    """Yield each thread's lines. A paragraph is filled in only as the next is asked for."""
    paragraph, is_current = None, False
    for entry in sections.section("XM"):
        if entry.tag in HEADINGS:
            ends = list(NAME_END.finditer(entry.text))
            rest = entry.text[ends[-1].start() :] if ends else ""
            paragraph = Paragraph(entry, is_current, entry.text[1 : ends[-1].start()] if ends else None)
            paragraph.numbers, is_current = _numbers(rest), False
            paragraph.state = state[1] if (state := STATE.search(rest)) else ""
            yield paragraph
        elif entry.tag[0] in "12":
            paragraph, is_current = None, entry.tag == "1XMCURTHDINFO"
        elif paragraph:
            paragraph.entries.append(entry)
            if entry.tag.endswith(("INFO1", "INFO2", "INFO4", "JAVALTHREAD")):
                paragraph.numbers = _numbers(entry.text) | paragraph.numbers


def lasting_threads(sections: Sections) -> dict[str, tuple[int | None, int | None]]:
    lasting = [each for each in list(paragraphs(sections)) if each.name in LASTING_THREADS]
    return {each.name or "": (each.address or None, each.numbers.get("ID")) for each in lasting}


def java_name(internal: str) -> str:
    """Return a class's name as Java spells it. The monitor of any array of references shows only "[L"."""
    if internal == "[L":
        return "java.lang.Object[]"
    return type_name(internal if internal.startswith("[") else f"L{internal};")


def _numbers(text: str) -> dict[str, int]:
    return {label: int(digits, 16) for label, digits in FIELD.findall(text)}


class JavacoreThreads(Listing):
    def __init__(self, sections: Sections, problems: Problems) -> None:
        super().__init__(JAVACORE, problems)
        self.paragraphs: dict[JavaThread, Paragraph] = {}
        self.unattached: dict[int, Paragraph] = {}  # by kernel id
        self.by_structure: dict[int, JavaThread] = {}  # A carrier's address gives the virtual thread that it runs.
        self.current: JavaThread | int | None = None
        self._truncated: set[JavaThread] = set()
        self._places: dict[str, tuple[NamedMethod, FrameKind, int | None]] = {}
        listed = list(paragraphs(sections))
        # Java 6 lists the current thread twice.
        attached = {each.address or each: each for each in listed if each.name is not None and not _is_unmounted(each)}
        for paragraph in attached.values():
            self._add_attached(paragraph)
        for paragraph in listed:
            native_id = paragraph.numbers.get("ID")
            if _is_unmounted(paragraph):
                self._add_unmounted(paragraph)
            elif paragraph.name is None and native_id:
                self.unattached[native_id] = paragraph
            if paragraph.is_current:
                self.current = self.by_structure.get(paragraph.address, native_id)
        live = sections.search("2XMPOOLLIVE", r": (\d{1,10})")
        if live and int(live[0][1]) > len(attached) and not sections.tagged("1TIPREPINFO"):
            self.losses.append(f"the VM had {int(live[0][1]):,} threads, and the javacore lists {len(attached):,}")
        elif sections.unfinished == "XM":
            self.losses.append(f"the javacore is cut off among its threads, at line {sections.last_line:,}")

    def frames(self, thread: JavaThread) -> Sequence[NamedFrame]:
        frames = super().frames(thread)
        if thread in self._truncated:
            self.problems.report(f"the VM stopped after {len(frames):,} frames of the thread at {thread.address:#x}")
        return frames

    def named_method(self, qualified: str) -> NamedMethod:
        """Return the method of a name such as `java/lang/String.charAt(I)C`."""
        name, bracket, signature = qualified.partition("(")
        owner, _, name = name.rpartition(".")
        method = NamedMethod(self.kind, java_name(owner), name)
        method.signature = bracket + signature
        return method

    def _add_attached(self, paragraph: Paragraph) -> None:
        numbers, cpu = paragraph.numbers, CPU_TIME.search(paragraph.text("3XMCPUTIME"))
        daemon = re.search(r"isDaemon:(true|false)", paragraph.text("3XMJAVALTHREAD"))
        thread = self._add(paragraph, paragraph.address)
        thread.java_id, thread.native_id = numbers.get("getId"), numbers.get("ID") or None
        thread.daemon, thread.cpu_seconds = daemon[1] == "true" if daemon else None, float(cpu[1]) if cpu else None
        thread.state, thread.activity = _attached_status(paragraph, self.stacks[thread])
        thread.virtual = "CarrierThread" in numbers or _runs_continuation(self.stacks[thread])
        if thread.virtual:
            thread.daemon = True
            if thread.activity == "parked":
                thread.activity = PINNED
        # IBM Java 1.4 names a thread by its second structure.
        self.by_structure |= dict.fromkeys(filter(None, [thread.address, numbers.get("sys_thread_t")]), thread)

    def _add_unmounted(self, paragraph: Paragraph) -> None:
        """Add a virtual thread that has no carrier, or a carrier whose VM structure a virtual thread is using."""
        mounted = self.by_structure.get(paragraph.address)
        thread = self._add(paragraph, paragraph.address or paragraph.numbers.get("Thread", 0))
        if mounted and mounted.virtual and not mounted.carrier:
            thread.native_id, thread.cpu_seconds = mounted.native_id, mounted.cpu_seconds
            thread.state, thread.activity = mounted.state, "carrying a virtual thread"
            mounted.carrier, mounted.address = thread, mounted.object or mounted.address
            mounted.native_id = mounted.cpu_seconds = None
            self.paragraphs[thread] = self.paragraphs[mounted]
        elif not paragraph.address:
            thread.virtual, thread.daemon = True, True
            frames = self.stacks[thread]
            # Only a monitor makes a virtual thread unmount with no native method on top. It may have won it since.
            otherwise = (
                Status("UNKNOWN", "unmounted at a monitor") if frames and frames[0].kind != "native" else UNKNOWN
            )
            thread.state, thread.activity = _stopped_status(frames, is_timed=False) or otherwise

    def _add(self, paragraph: Paragraph, address: int) -> JavaThread:
        java_object, line = paragraph.numbers.get("Thread", 0), paragraph.heading.line
        thread = self.add(JavaThread(paragraph.name or "", address, java_object, None, None, "UNKNOWN", None))
        thread.dump_line, self.paragraphs[thread] = line, paragraph
        entries = [entry for entry in paragraph.entries if entry.tag.endswith(("STACKTRACE", "STACKERR"))]
        for entry, times in zip(entries, _own_entries(entries), strict=True):
            if entry.tag == "4XESTACKERR":
                self._truncated.add(thread)
            elif lock := ENTERED.match(entry.text):
                for _ in range(times):
                    self.add_monitor(thread, int(lock[2], 16), java_name(lock[1]))
            elif entry.text.startswith("at "):
                self.add_frame(thread, *self._place(entry.text), entry.line)
        return thread

    def _place(self, text: str) -> tuple[NamedMethod, FrameKind, int | None]:
        if text not in self._places:
            qualified, _, where = text[3:].partition("(")
            owner, _, name = qualified.rpartition(".")
            source = SOURCE.match(where)
            file, line = source.groups() if source else ("", None)
            kind: FrameKind = "compiled" if COMPILED in where else "interpreted"
            if file in ("Native Method", "Bytecode PC", "No Source", "Missing Method", "Unknown Source"):
                kind, file, line = "native" if file == "Native Method" else kind, "", None
            method = self.method(java_name(owner) if owner else "<unknown>", name or "<unknown>", file or None)
            self._places[text] = method, kind, int(line) if line else None
        return self._places[text]


def _is_unmounted(paragraph: Paragraph) -> bool:
    return paragraph.heading.tag == "3XMVTHDINFO"


def _runs_continuation(frames: Sequence[NamedFrame]) -> bool:
    return bool(frames) and frames[-1].method.full_name == "jdk.internal.vm.Continuation.enter"


def _own_entries(entries: Sequence[Entry]) -> list[int]:
    """Return how often each line's frame entered its monitor. The count on the line includes the callers' entries."""
    below, counts = Counter[str](), []
    for entry in reversed(entries):
        lock = ENTERED.match(entry.text)
        total = int(lock[3] or 0) if lock else 0
        counts.append(min(max(total - below[lock[2]], 1), MAX_ENTRIES) if lock else 0)
        if lock:
            below[lock[2]] = total
    return counts[::-1]


def _attached_status(paragraph: Paragraph, frames: Sequence[NamedFrame]) -> Status:
    """Return the state as Java has it. Old VMs, which give no flags, show CW for a thread in native code too."""
    state, flags = paragraph.state, paragraph.numbers.get("flags")
    if "?" in state:  # The VM could not read the thread's lock, as in the midst of a collection.
        state = next((letters for bits, letters in FLAGGED_STATES.items() if (flags or 0) & bits), state)
    if state in ("B", "MW"):
        is_reentering = bool(frames) and frames[0].method.full_name.startswith(WAITS)
        return Status("BLOCKED", "re-entering a monitor after Object.wait") if is_reentering else ENTERING
    is_timed = bool((flags or 0) & TIMED)
    if state in ("CW", "P") and (stopped := _stopped_status(frames, is_timed)):
        return stopped
    if state == "P":
        return Status("TIMED_WAITING" if is_timed else "WAITING", "parked")
    if state == "CW" and flags is not None:
        if paragraph.text("3XMTHREADBLOCK") and not flags & SLEEPING:
            return Status("TIMED_WAITING" if is_timed else "WAITING", "in Object.wait")
        return Status("TIMED_WAITING", "sleeping")
    if state not in ("R", "CW"):
        return OTHER_STATES.get(state, UNKNOWN)
    details = paragraph.text("3XMTHREADINFO1")
    if "vmstate:B" in details:
        return Status("RUNNABLE", "blocked on a VM mutex")
    if frames:  # A thread that the VM stopped for the dump shows as waiting too.
        return Status("RUNNABLE", "in native" if frames[0].kind == "native" and not (flags or 0) & VM_ACCESS else None)
    return Status("RUNNABLE", "waiting on a VM mutex" if state == "CW" or "vmstate:CW" in details else None)


def _stopped_status(frames: Sequence[NamedFrame], is_timed: bool) -> Status | None:
    """Return the state that the innermost frames show, or None if they show no wait."""
    names = [frame.method.full_name for frame in frames[:TELLING_DEPTH]]
    is_timed = is_timed or any(name.endswith(TIMED_METHODS) for name in names)
    waiting: State = "TIMED_WAITING" if is_timed else "WAITING"
    innermost = next((name for name in names if "Continuation" not in name), "")
    if innermost.startswith(SLEEPS):
        return Status("TIMED_WAITING", "sleeping")
    if innermost.startswith(PARKS):
        return Status(waiting, "parked")
    return Status(waiting, "in Object.wait") if innermost.startswith(WAITS) else None

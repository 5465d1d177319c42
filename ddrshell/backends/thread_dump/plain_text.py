"""Reads a dump line by line. Indentation and blank lines mean little, as a paste may have lost or gained them.

The lines on locks are those of javaVFrame::print_lock_info_on (runtime/vframe.cpp) and DeadlockCycle::print_on_with
(services/threadService.cpp), JDK 1.4 to 27, and of the tools that imitate them.
"""

import re
from collections.abc import Iterable

from ddrshell.backends.text.prefixes import Line
from ddrshell.backends.text.thread_marks import DEADLOCK_HEADING
from ddrshell.backends.thread_dump.entries import Claim, Entry, Held, Lock, Relation, Snapshot, lock_in, new_entry
from ddrshell.backends.thread_dump.headers import MAX_STATUS, header_in, read_owner, read_state, read_wanted
from ddrshell.plumbing.errors import CannotOpen

MAX_GAP = 10_000  # other lines in a row, after which a dump is taken to have ended
MAX_GAP_AFTER_END = 200  # between the last thread and the JVM's list of deadlocks
MAX_NAME_LINES = 8  # of a thread's name that has line breaks
HADOOP_MAX_DEPTH = 20  # frames (ReflectionUtils.java)
RELATIONS: dict[str, Relation] = {
    "waiting to lock": "blocked",
    "blocked on": "blocked",
    "waiting to re-lock": "blocked",
    "waiting on": "waiting",
    "parking to wait for": "parked",
}
# A web page may have made a bullet of the dash.
LOCK_LINE = re.compile(rf"(?:[-*•] *+)?({'|'.join(RELATIONS)}|locked|eliminated)\b", re.IGNORECASE)
OWNER = re.compile(r"owned by|, owner |^Blocked by")
RELEASE_AWAITED = re.compile(r"waiting for (.*?) to release lock on (.*)")  # IntelliJ's debugger
SYNCHRONIZERS = ("locked ownable synchronizers", "locked synchronizers", "number of locked synchronizers")
CLASS_WAIT = "waiting on the Class initialization monitor for "
VIRTUAL = re.compile(r'(Carrying|Mounted) virtual thread (?:"(.*)" )?#(\d{1,18})')
IGNORED = ("Stack trace:", "Stack:", "Total blocked:", "Blocked count:", "Waited count:", "- None")
DETAILS = ("at ", "- ", "java.lang.Thread.State:")  # No header starts so.
ENDS = ("JNI global ref", "<EndOfDump>")
THROWN = re.compile(r"(?:Exception|Error|Throwable)(?::|$)|^Caused by: ")
HOTSPOT_FIELDS = re.compile(r'" (?:#\d++ |daemon |prio=)')


class Reader:
    def __init__(self) -> None:
        self.snapshot = Snapshot()
        self._entry: Entry | None = None  # that the next lines belong to
        self._is_in_synchronizers = self._is_after_blank = self._has_ended = self._is_in_deadlocks = False
        self._is_agents = False  # The Serviceability Agent wrote it, in HotSpot's style.
        self._unread: list[Line] = []  # the last few lines that meant nothing
        self._seen: set[tuple[str, int | None]] = set()
        self._waiter = new_entry("", 0)  # in the JVM's list of deadlocks, as are the next two
        self._repeated: list[Entry] = []
        self._wanted: tuple[Relation, Lock] | None = None

    def read(self, lines: Iterable[Line]) -> Snapshot:
        try:
            self._read(lines)
        except CannotOpen:
            if not self._has_ended:  # What the log goes on with is no part of the dump.
                raise
        return self._finished()

    def _read(self, lines: Iterable[Line]) -> None:
        snapshot, places, gap = self.snapshot, self.snapshot.places, 0
        for number, whole in lines:
            text = whole.strip()
            if self._entry and (place := places.get(text)):
                self._entry.add_frame(place, number)
            elif text and self._take(text, number):
                self._unread.clear()
            else:
                self._skip(Line(number, text))
                gap += bool(snapshot.entries) or not text.startswith("0x")  # HotSpot first lists the addresses.
                if gap > (MAX_GAP_AFTER_END if self._has_ended else MAX_GAP):
                    return
                continue
            gap, snapshot.last_line, self._is_after_blank = 0, number, False

    def _skip(self, line: Line) -> None:
        if not line.text:
            self._is_after_blank = True
            return
        self._unread = [*self._unread[-MAX_NAME_LINES:], line]
        if self._entry and self._entry.frames and (self._is_after_blank or THROWN.search(line.text)):
            # Any frames that follow are those of an exception in the log.
            self._entry.thread.omits_frames |= not self._is_after_blank and self._entry.frames[-1].method.name != "run"
            self._entry = None
        elif self._entry and THROWN.search(line.text):
            self._entry = None

    def _take(self, text: str, number: int) -> bool:
        """Read a line, and return whether it is part of the dump."""
        if text.startswith(DEADLOCK_HEADING):
            self.snapshot.deadlocks.append([])
            self._entry, self._is_in_deadlocks = None, True
        elif self._is_in_deadlocks and self._take_deadlock_line(text, number):
            pass
        elif text.startswith(ENDS):
            self._entry, self._has_ended = None, True
        elif self._has_ended:
            return False
        elif not text.startswith(DETAILS) and (entry := header_in(text, number) or self._late_header(text, number)):
            key = entry.thread.name, entry.thread.java_id
            if key in self._seen:  # Another dump starts, or a list of some of the threads.
                self._entry, self._has_ended = None, True
                return False
            if entry.thread.java_id:
                self._seen.add(key)
            self._start(entry)
        else:
            return self._entry is not None and self._take_detail(self._entry, text, number)
        return True

    def _start(self, entry: Entry) -> None:
        entries = self.snapshot.entries
        if entries and entries[-1].status == "(state = ?)" and not entries[-1].frames:
            entries.pop()  # jhsdb's mixed mode has a line of dashes before each thread, Java's or not.
        entries.append(entry)
        self._entry, self._is_in_synchronizers, self._is_in_deadlocks = entry, False, False

    def _late_header(self, text: str, number: int) -> Entry | None:
        """Return an entry whose name started on an earlier line, or that follows other words on its own."""
        if text.startswith("State: ") and self._unread and self._unread[-1].text.startswith("Name: "):  # JConsole
            entry = new_entry(self._unread[-1].text.removeprefix("Name: "), self._unread[-1].number)
            read_state(entry, text[:MAX_STATUS])
            return entry
        if "prio=" not in text or not (fields := HOTSPOT_FIELDS.search(text)):
            return None
        for index, line in enumerate(self._unread):
            if line.text.startswith('"') and text.index('"') == fields.start():
                return header_in("\n".join([*(each.text for each in self._unread[index:]), text]), line.number)
        return header_in(text[text.index('"') :], number)

    def _take_detail(self, entry: Entry, text: str, number: int) -> bool:
        if text.startswith(("java.lang.Thread.State:", "State: ")):
            read_state(entry, text[:MAX_STATUS])
        elif text.lower().startswith(SYNCHRONIZERS):
            self._is_in_synchronizers = self.snapshot.lists_synchronizers = True
        elif place := self.snapshot.place_in(text):
            entry.add_frame(place, number)
        elif CLASS_WAIT in text:
            entry.wanted_class = text.partition(CLASS_WAIT)[2]
        elif self._is_in_synchronizers and (lock := lock_in(text[:MAX_STATUS])):
            (entry.carrier if isinstance(entry.carrier, Entry) else entry).synchronizers.append(lock)
        elif verb := LOCK_LINE.match(text):
            _read_lock_line(entry, verb[1].lower(), text[:MAX_STATUS])
        elif text.startswith("on ") and not (entry.frames or entry.wanted):  # IntelliJ
            read_wanted(entry, text[:MAX_STATUS])
        elif awaited := RELEASE_AWAITED.match(text[:MAX_STATUS]):
            entry.owner, entry.wanted = awaited[1], lock_in(awaited[2])
        elif owner := OWNER.match(text):
            read_owner(entry, text[owner.end() : MAX_STATUS])
        elif virtual := VIRTUAL.match(text):
            entry.carries = int(virtual[3])
            if virtual[1] == "Mounted":
                mounted = new_entry(virtual[2] or f"virtual thread #{virtual[3]}", number, entry.carries)
                mounted.thread.virtual, mounted.thread.daemon, mounted.carrier = True, True, entry
                self._start(mounted)
        elif text.startswith("JavaThread state:"):
            self._is_agents = True
        elif text.startswith("..."):
            entry.thread.omits_frames = True
        else:
            return text.startswith(IGNORED) or text.startswith("0x")  # A mixed stack has native frames too.
        return True

    def _take_deadlock_line(self, text: str, number: int) -> bool:
        if text.startswith('"') and text.endswith('":'):
            self._waiter, self._wanted = new_entry(text[1:-2], number), None
            self._repeated.append(self._waiter)
        elif self._waiter.frames and LOCK_LINE.match(text):
            return self._take_detail(self._waiter, text, number)
        elif text.startswith(("waiting to lock", "waiting for ownable")) and (lock := lock_in(text[:MAX_STATUS])):
            self._wanted = "blocked" if text.startswith("waiting to") else "parked", lock
        elif self._wanted and 'which is held by "' in text:
            owner = text.partition('held by "')[2].removesuffix('"')
            self.snapshot.deadlocks[-1].append(Claim(self._waiter.thread.name, *self._wanted, owner, number))
            self._wanted = None
        elif text.startswith("Found "):
            self._is_in_deadlocks = False
        elif text.startswith("at ") and (place := self.snapshot.place_in(text)):  # It repeats their stacks.
            self._waiter.add_frame(place, number)
        else:
            return text.startswith(("at ", "- "))
        return True

    def _finished(self) -> Snapshot:
        snapshot, entries = self.snapshot, list[Entry]()
        for entry in snapshot.entries:
            thread = entry.thread
            is_java = entry.frames or thread.state != "UNKNOWN" or thread.java_id or entry.status.endswith(("]", ")"))
            if is_java and (entry.frames or entry.status != "(state = ?)"):
                entries.append(entry)
                thread.omits_frames |= bool(thread.java_id) and not entry.status and _fills_hadoop_limit(entry)
            elif "nid=" in entry.status:
                snapshot.vm_threads.append(thread)
        snapshot.lists_only_deadlocks = not entries
        names = {entry.thread.name for entry in entries}
        stacks = {(each.thread.name, each.wanted): each for each in self._repeated if each.frames}
        snapshot.entries = [*entries, *(each for (name, _), each in stacks.items() if name not in names)]
        snapshot.lists_virtual_threads = any(
            entry.status.startswith("#") and "=" not in entry.status for entry in entries
        )
        # HotSpot lists its own threads after all of Java's. Other writers mark no end.
        is_hotspot = not self._is_agents and any(entry.thread.address and entry.thread.native_id for entry in entries)
        ends_in_frame = bool(self._unread and self._unread[-1].text.startswith("at ") and self._entry)
        is_whole = self._has_ended or snapshot.vm_threads or not (is_hotspot or ends_in_frame)
        snapshot.is_cut_off = not is_whole
        return snapshot


def _fills_hadoop_limit(entry: Entry) -> bool:
    return len(entry.frames) == HADOOP_MAX_DEPTH and not entry.thread.virtual


def _read_lock_line(entry: Entry, verb: str, text: str) -> None:
    owner = OWNER.search(text)
    lock = lock_in(text[: owner.start()] if owner else text)
    if lock is None:
        return
    # JDK 9 to 11 print "waiting to re-lock" for the frame that entered the monitor of any thread in wait().
    if verb in ("locked", "eliminated") or (verb == "waiting to re-lock" and len(entry.frames) > 1):
        entry.monitors.append(Held(len(entry.frames) - 1, lock, verb == "eliminated"))
    else:
        entry.wanted, entry.relation = lock, RELATIONS[verb]
    if owner:
        read_owner(entry, text[owner.end() :])

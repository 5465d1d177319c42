"""What a thread dump says, before its threads are related to each other."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Literal, NamedTuple

from ddrshell.model.classes import NamedMethod
from ddrshell.model.services import THREAD_DUMP
from ddrshell.model.signatures import class_name as java_name
from ddrshell.model.threads import FrameKind, JavaThread, NamedFrame

CACHED_LOCKS = 1 << 12
# A lock's number is its address in HotSpot's own text, and elsewhere its identity hash.
ADDRESSED = re.compile(
    r"(?:<|&lt;|[oO]bject[ @]|synchronizer )(?:0x)?([0-9a-fA-F]{1,16}+)(?:[>, ]|&gt;)++"
    r"\(?a ([^\s),]++(?: for [^\s),]++)?)"
)
HASHED = re.compile(r"(?:^|[ <=])([^\s<=@]++)@(?:0x)?([0-9a-f]{1,16}+)\b")
# A frame of a stack trace, or of the Serviceability Agent, which gives the parameters where the other has the file.
FRAME = re.compile(
    r"(?:at |- |(?:0x\w++\s++)?\* )?+\s*+([^\s()]++)\(([^()]*+)\)(?: (@?bci[=:]\d++),?(?: line[=:](\d{1,9}+))?)?"
)
HIDDEN_SUFFIX = re.compile(r"/(?:0x[0-9a-f]++|\d++)$")
SOURCE_LINE = re.compile(r":(-?\d{1,9})$")
NATIVE_LINE = -2  # StackTraceElement.java, every release
# The Serviceability Agent marks no method as native. These are where most threads rest.
KNOWN_NATIVE = re.compile(
    r"(Object\.wait0?|Unsafe\.park|Thread\.sleep\w*|0|waitForReferencePendingList|[aA]ccept|[pP]oll\w*|\.wait)$"
)
# Up to JDK 8, HotSpot had numbers of its own, as in 25.392-b08. These are the first of each JDK.
OLD_HOTSPOT = re.compile(r"(\d\d)\.\d++-b\d")
FIRST_HOTSPOT = {8: 25, 7: 21, 6: 10}
RELEASE = re.compile(r"(?:1\.)?(\d\d?)(?!\d)")
Relation = Literal["blocked", "waiting", "parked"]


class Lock(NamedTuple):
    number: int
    class_name: str


class Place(NamedTuple):
    method: NamedMethod
    kind: FrameKind
    source_line: int | None


class Held(NamedTuple):
    depth: int  # of the frame; -1 if the text names none
    lock: Lock
    eliminated: bool = False


@dataclass(eq=False)
class Entry:
    thread: JavaThread
    status: str = ""  # the rest of its first line
    frames: list[NamedFrame] = field(default_factory=list)
    monitors: list[Held] = field(default_factory=list)
    synchronizers: list[Lock] = field(default_factory=list)
    wanted: Lock | None = None
    relation: Relation = "waiting"
    owner: int | str | None = None  # of what it wants: a Java id, or else a name
    wanted_class: str | None = None  # whose initialisation it waits for
    carrier: "Entry | int | None" = None  # or its Java id
    carries: int | None = None  # the Java id of a virtual thread

    def add_frame(self, place: Place, dump_line: int) -> None:
        self.frames.append(NamedFrame(place.method, place.kind, None, None, None, (), place.source_line, dump_line))


class Claim(NamedTuple):
    """A step of a deadlock that the JVM found."""

    thread: str
    relation: Relation
    lock: Lock
    owner: str
    dump_line: int


@dataclass
class Snapshot:
    entries: list[Entry] = field(default_factory=list)
    deadlocks: list[list[Claim]] = field(default_factory=list)
    vm_threads: list[JavaThread] = field(default_factory=list)  # those that run no Java code, such as the collector's
    lists_synchronizers: bool = False
    lists_virtual_threads: bool = False
    lists_only_deadlocks: bool = False
    is_cut_off: bool = False
    last_line: int = 0
    places: dict[str, Place] = field(default_factory=dict)  # by their text
    _methods: dict[tuple[str, str, str | None], NamedMethod] = field(default_factory=dict)

    def place(self, class_name: str, name: str, file: str | None, line: int | None) -> Place:
        key = class_name, name, file
        if key not in self._methods:
            self._methods[key] = NamedMethod(THREAD_DUMP, *key)
        kind: FrameKind = "native" if line == NATIVE_LINE else "unknown"
        return Place(self._methods[key], kind, line if line is not None and line >= 0 else None)

    def place_in(self, text: str) -> Place | None:
        """Return the frame that a line has, without its module and loader; or None if it has none."""
        if text not in self.places:
            match = FRAME.match(text)
            qualified, _, name = match[1].rpartition(".") if match else ("", "", "")
            if not match or not qualified:
                return None
            self.places[text] = self._matched_place(_without_module(qualified), name, match)
        return self.places[text]

    def _matched_place(self, class_name: str, name: str, match: re.Match[str]) -> Place:
        if match[3]:
            is_native = not match[4] and KNOWN_NATIVE.search(match[1][-100:]) and "$$Lambda" not in class_name
            return self.place(class_name, name, None, NATIVE_LINE if is_native else _number(match[4]))
        source = match[2].rpartition("/")[2]
        if source.lower() == "native method":
            return self.place(class_name, name, None, NATIVE_LINE)
        line = SOURCE_LINE.search(source)
        file = source[: line.start()] if line else source
        return self.place(class_name, name, None if file in ("Unknown Source", "") else file, _number(line and line[1]))


class Title(NamedTuple):
    """What stands above a dump's threads."""

    line: int
    time: datetime | None = None
    pid: int | None = None
    vm_name: str | None = None
    version: str | None = None

    @property
    def release(self) -> int | None:
        """Return the JDK's feature release, or None if the dump does not tell it."""
        if old := OLD_HOTSPOT.match(self.version or ""):
            return next((release for release, first in FIRST_HOTSPOT.items() if int(old[1]) >= first), None)
        match = RELEASE.match(self.version or "")
        return int(match[1]) if match else None


def new_entry(name: str, dump_line: int, java_id: int | None = None) -> Entry:
    return Entry(JavaThread(name, 0, 0, java_id, None, "UNKNOWN", None, dump_line=dump_line))


@lru_cache(CACHED_LOCKS)
def lock_in(text: str) -> Lock | None:
    """Return the first lock that a line names. A Class object reads "class NAME" if the line tells which it is."""
    if match := ADDRESSED.search(text):
        number, name = match.groups()
    elif match := HASHED.search(text):
        name, number = match.groups()
    else:
        return None
    name, _, mirrored = name.partition(" for ")
    return Lock(int(number, 16), f"class {java_name(mirrored)}" if mirrored else java_name(name))


def time_in(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    return None


def _without_module(qualified: str) -> str:
    suffix = HIDDEN_SUFFIX.search(qualified)
    end = suffix.start() if suffix else len(qualified)
    return qualified[qualified.rfind("/", 0, end) + 1 :]


def _number(digits: str | None) -> int | None:
    return int(digits) if digits else None

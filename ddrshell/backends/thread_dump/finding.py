"""Finds the thread dumps in a file, and reads what stands above each."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise, takewhile
from typing import NamedTuple

from ddrshell.backends.text.file import ERRORS, MAX_READ, Text
from ddrshell.backends.text.prefixes import JSON_START, MAX_PREFIX
from ddrshell.backends.text.thread_marks import DEADLOCK_HEADING, DEADLOCK_STEP, ENTRIES, HEADINGS, JSON_DUMPS
from ddrshell.backends.thread_dump.entries import Entry, Snapshot, Title, time_in
from ddrshell.backends.thread_dump.headers import header_in
from ddrshell.backends.thread_dump.json_text import read_json
from ddrshell.backends.thread_dump.plain_text import ENDS, Reader
from ddrshell.plumbing.errors import CannotOpen

MAX_SNAPSHOTS = 10_000
MAX_TO_FIRST_ENTRY = 4 << 20  # bytes after a heading. HotSpot lists every thread's address there.
MAX_BETWEEN_ENTRIES = 4 << 20  # bytes, in a dump without a heading
NEARBY = 1000  # bytes above a dump, or at the top of one, that may have its time and process id
ENTRY = re.compile("|".join([*ENTRIES, DEADLOCK_STEP]).encode())
DEADLOCKS_END = re.compile(rb"Found (?:a total of )?\d++ deadlock")
FILE_JSON, ACTUATOR_JSON = (re.compile(pattern.encode()) for pattern in JSON_DUMPS)
ACTUATOR_START = re.compile(rb'"threads"\s*+:\s*+\[(?! *+[]"\d])|\[(?=\s*+\{\s*+"threadName")')
JSON_FIELD = re.compile(r'"(processId|time|runtimeVersion)"\s*+:\s*+"?([^",\s]++)')
TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d++)?Z?$")
PID = re.compile(r"(?:Attaching to process ID )?(\d{1,9})(?::?$|, please wait)")
VM = re.compile(r"Full thread dump (?:.{0,100}\] \()?(.{1,100}?\bVM) \(?(\d[^\s)]*+)|JVM version is ()(\S++)")
RELEASE = re.compile(r"\d\d(?:[.+-]\S*+)?")  # as Thread.dump_to_file prints it


class Span(NamedTuple):
    """Where a dump lies. It may end long before `end`."""

    anchor: int  # the offset of its first words, after any prefix
    end: int
    is_json: bool = False


def find_spans(text: Text) -> list[Span]:
    """Return the dumps of the first kind that the file has. Each kind costs a pass over the file."""
    for anchors, is_json in _candidates(text):
        spans = []
        for anchor, end in pairwise(_bounded(anchors, len(text.content))):
            if is_json or _has_threads(text, anchor, end):
                spans.append(Span(anchor, end, is_json))
        if spans:
            return spans
    return []


def read_snapshot(text: Text, span: Span) -> Snapshot:
    if not span.is_json:
        return Reader().read(text.lines(span.anchor, span.end))
    before = text.content[max(span.anchor - MAX_PREFIX, 0) : span.anchor].rpartition(b"\n")[2]
    if before.strip(b"\xef\xbb\xbf \t{") and _line_end(text, span.anchor) - span.anchor < NEARBY:
        # It has many lines, each with a prefix.
        lines = takewhile(lambda line: line.text != "}", text.lines(span.anchor, span.end))
        return read_json("\n".join(line.text for line in lines), text.line_number(span.anchor))
    content = text.content[span.anchor : min(span.end, span.anchor + MAX_READ)]
    snapshot = read_json(content.decode(errors=ERRORS), text.line_number(span.anchor))
    if snapshot.is_cut_off and len(content) == MAX_READ:
        raise CannotOpen(f"its JSON has more than {MAX_READ >> 20} MiB")
    return snapshot


def read_title(text: Text, span: Span) -> Title:
    title = Title(text.line_number(span.anchor))
    if span.is_json:
        fields = dict(JSON_FIELD.findall(text.content[span.anchor : span.anchor + NEARBY].decode(errors=ERRORS))[::-1])
        pid = PID.fullmatch(fields.get("processId", ""))
        time = time_in(fields.get("time", ""))
        return title._replace(time=time, pid=pid and int(pid[1]), version=fields.get("runtimeVersion"))
    heading, above = "", list[str]()
    with suppress(CannotOpen):  # A long line above the dump is no part of it.
        heading = next(text.lines(span.anchor, _line_end(text, span.anchor))).text
        lines = text.lines(span.anchor, text.line_start(span.anchor), max(span.anchor - NEARBY, 0))
        above = [line.text.strip() for line in lines if line.text.strip()]
    if vm := VM.search(heading[:NEARBY]):
        title = title._replace(vm_name=vm[1], version=vm[2] or vm[4])
    elif above and RELEASE.fullmatch(above[-1]):
        title = title._replace(version=above.pop())
    if above and (stamp := TIME.search(above[-1])):
        title = title._replace(time=time_in(stamp[0]))
        above.pop()
    asked = above[-3:-2] if heading.startswith(HEADINGS[1]) else above[-1:] * bool(title.time)
    return next((title._replace(pid=int(pid[1])) for pid in map(PID.match, asked) if pid), title)


def find_header(text: Text, span: Span, name: str) -> Entry | None:
    """Return the first line of a thread with this name, without reading the rest."""
    end = min(span.end, span.anchor + MAX_READ)
    end = next(text.find(ENDS[0].encode(), span.anchor, end), min(end, span.anchor + MAX_TO_FIRST_ENTRY))
    for words in (f'"{name}" ', f'\\"{name}\\" '):
        for offset in text.find(words.encode(), span.anchor, end):
            line = next(text.lines(span.anchor, _line_end(text, offset), offset))
            entry = header_in(line.text.strip(), line.number)
            return entry if entry and entry.thread.name == name else None
    return None


def _candidates(text: Text) -> Iterator[tuple[Iterator[int], bool]]:
    content = text.content
    yield text.find(HEADINGS[0].encode()), False
    yield (match.start() for match in FILE_JSON.finditer(content)), True
    if ACTUATOR_JSON.search(content):
        yield (match.start() for match in ACTUATOR_START.finditer(content)), True
    for heading in HEADINGS[1:]:
        yield text.find(heading.encode()), False
    for pattern in ENTRIES:
        yield _first_entries(text, re.compile(pattern.encode())), False
    yield _first_deadlocks(text), False


def _bounded(anchors: Iterator[int], size: int) -> Iterator[int]:
    for count, anchor in enumerate(anchors):
        if count == MAX_SNAPSHOTS:
            raise CannotOpen(f"it has more than {MAX_SNAPSHOTS:,} thread dumps; split it")
        yield anchor
    yield size


def _has_threads(text: Text, anchor: int, end: int) -> bool:
    """Return whether threads follow. A log may only mention a heading."""
    return ENTRY.search(text.content, anchor, min(end, anchor + MAX_TO_FIRST_ENTRY)) is not None


def _first_entries(text: Text, pattern: re.Pattern[bytes]) -> Iterator[int]:
    """Yield where each dump without a heading starts: after the end of another, or where a thread comes again."""
    seen: set[tuple[object, ...]] = set()
    previous = position = 0
    while match := pattern.search(text.content, position):
        anchor, position = _entry_start(text, match), _line_end(text, match.start())
        line = next(text.lines(anchor, position))
        entry = header_in(line.text.strip(), line.number)
        key = (entry.thread.name, entry.thread.java_id, entry.thread.address) if entry else (line.text, None, 0)
        has_ended = anchor - previous > MAX_BETWEEN_ENTRIES or any(text.find(ENDS[0].encode(), previous, anchor))
        if not seen or has_ended or (key in seen and any(key[1:])):
            seen.clear()
            yield anchor
        seen.add(key)
        previous = anchor


def _first_deadlocks(text: Text) -> Iterator[int]:
    """Yield where each of the JVM's lists of deadlocks starts. Every deadlock in one has the same heading."""
    previous = None
    for anchor in text.find(DEADLOCK_HEADING.encode()):
        if previous is None or DEADLOCKS_END.search(text.content, previous, anchor):
            yield anchor
        previous = anchor


def _entry_start(text: Text, match: re.Match[bytes]) -> int:
    """Return the offset of an entry's first word, so that what stands before it is the prefix."""
    start = text.line_start(match.start())
    before = text.content[start : min(match.start(), start + MAX_PREFIX)]
    if wrapped := JSON_START.match(before.decode("latin-1")):
        return start + wrapped.end()
    if b'"' in before:
        return start + before.index(b'"')
    return start if match[0].startswith((b" ", b'"')) else match.start()


def _line_end(text: Text, offset: int) -> int:
    return next(text.find(b"\n", offset), len(text.content))

"""Reads the thread dump that HotSpot prints for `jcmd Thread.print`."""

import re
from dataclasses import dataclass, field
from itertools import zip_longest

HEADER = re.compile(r'"(?P<name>.*)" #(?P<id>\d+) (?:\[\d+\] )?(?P<daemon>daemon )?.* tid=(?P<address>\w+)')
FRAME = re.compile(r"\s+at (?P<method>[^(]+)\(.*?(?::(?P<line>\d+))?\)$")
LOCK = re.compile(r"\s+- (?:locked|waiting to lock|waiting to re-lock in wait\(\)|eliminated) <(?:0x|owner)(.*)")
LOCKED_CLASS = re.compile(r"\(a ([^ )]+)")


@dataclass
class ReportedThread:
    name: str
    java_id: int
    daemon: bool
    address: int
    native_id: int | None
    state: str | None = None
    frames: list = field(default_factory=list)  # (method, line, the class of each locked object, the oldest first)


def comparable(name):
    """A hidden class has its address or a number in its name, in a form that differs between reports."""
    return re.sub(r"[/+.](?:0x[0-9a-f]+|\d+)(?=\.|$)", "", name)


def reported_threads(text):
    threads = []
    for block in text.partition("\nFound ")[0].split("\n\n"):
        header = HEADER.match(block)
        if not header:
            continue
        native_id = re.search(r" nid=(\w+)", block)
        thread = ReportedThread(
            header["name"],
            int(header["id"]),
            bool(header["daemon"]),
            int(header["address"], 16),
            native_id and int(native_id[1], 0),
        )
        for line in block.partition("Mounted virtual thread")[0].splitlines()[1:]:
            if state := re.search(r"Thread\.State: (\w+)", line):
                thread.state = state[1]
            elif frame := FRAME.match(line):
                thread.frames.append((comparable(frame["method"]), frame["line"] and int(frame["line"]), []))
            elif LOCK.match(line) and not (len(thread.frames) == 1 and "re-lock" in line):
                thread.frames[-1][2].insert(0, LOCKED_CLASS.search(line)[1] if "<0x" in line else None)
        threads.append(thread)
    return threads


def our_frames(vm, thread):
    """In the form of ReportedThread.frames. Objects can move after the report, so locks go by class."""
    return [
        (
            comparable(frame.method.full_name),
            frame.line,
            [_internal(vm.objects.class_of(lock.object)) if lock.object else None for lock in frame.locks],
        )
        for frame in vm.threads.frames(thread)
    ]


def _internal(java_class):
    return f"[{java_class.element_signature}".replace("/", ".") if java_class.is_array else java_class.name


def differences(vm, text, moved=()):
    """Where our threads differ from a report, as (thread, ours, reported). Those in `moved` ran on after it."""
    ours = {thread.address: thread for thread in vm.threads.platform()}
    reported = reported_threads(text)
    assert any(thread.frames for thread in reported), text
    found = []
    for expected in reported:
        thread = ours.pop(expected.address, None)
        if thread is None:
            if "CompilerThread" not in expected.name:  # The VM retires idle ones.
                found.append((expected.name, None, expected))
            continue
        pairs = [
            ((thread.name, thread.java_id, thread.daemon), (expected.name, expected.java_id, expected.daemon)),
            (thread.native_id, expected.native_id or thread.native_id),  # A carrier's line has none.
        ]
        if thread.name not in moved:
            pairs.append((thread.state, expected.state or thread.state))
            pairs.extend(zip_longest(our_frames(vm, thread), expected.frames))
        found.extend((thread.name, mine, theirs) for mine, theirs in pairs if mine != theirs)
    return found + [(thread.name, thread, None) for thread in ours.values() if "CompilerThread" not in thread.name]

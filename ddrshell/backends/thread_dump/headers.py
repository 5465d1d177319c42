"""Reads the first line of a thread's entry, which each writer words in its own way.

HotSpot's is from JavaThread::print_on (runtime/thread.cpp, and javaThread.cpp from JDK 19), ThreadMXBean's from
ThreadInfo.java, and that of Thread.dump_to_file from ThreadDumper.java (JDK 21 to 27).
"""

import re
from typing import cast

from ddrshell.backends.text.thread_marks import STATES
from ddrshell.backends.thread_dump.entries import Entry, lock_in, new_entry
from ddrshell.model.threads import State

MAX_STATUS = 2000  # characters after a name that are read
MIN_ADDRESS = 1 << 16  # A smaller `tid` is a Java id, as debuggers print it.
# A name may have quotes of its own, so it ends at the first that one of these follows.
NAME_END = re.compile(
    rf'"(?: ++(?=#\d|\[\d|daemon\b|virtual\b|(?:os_prio|prio|[tn]id|cpu|[Ii][dD]|state)=|- Thread t@|{STATES})|$)'
)
UNQUOTED = re.compile(rf" (?=[Ii]d=\d++ (?:\(0x\w++\) )?(?:state=|in )(?:{STATES}))")  # Dropwizard and its copies
FILE_HEADER = re.compile(r'#(\d{1,18}) "(.*)"([^"]*+)$')
AGENT_HEADER = re.compile(r"Thread (?:t@)?(\d{1,18}): (\(state = \w++\))|-{17} (\d{1,18}) -{17}")
HADOOP_HEADER = re.compile(r"Thread (\d{1,18}) \((.*)\):$")
FIELD = re.compile(r"(?:^| )(#|\[|t@|[A-Za-z_]++=)([\w.,]++)")
STATE = re.compile(rf"\b(?:{STATES})\b")
OWNER_ID = re.compile(r"^ ?#?(\d{1,18})(?:$| \()| (?:[Ii]d=|t@)(\d{1,18})(?:$| \()")
TIME = re.compile(r"(\d{1,18}(?:[.,]\d{1,9})?)(m?s)")  # The separator is the locale's.
HEX = re.compile(r"(?:0x)?[0-9a-fA-F]{1,16}")
HEX_WIDTHS = (8, 12, 16)  # of an address that macOS and HP-UX print without 0x


def header_in(text: str, dump_line: int) -> Entry | None:
    """Return the entry that a line starts, or None if it starts none."""
    if text.startswith('"') and (end := NAME_END.search(text, 1)):
        return _described(text[1 : end.start()], text[end.end() :], dump_line)
    if match := FILE_HEADER.match(text):
        return _described(match[2], f"#{match[1]}{match[3]}", dump_line)
    if match := AGENT_HEADER.match(text):
        entry = new_entry(f"Thread {match[1] or match[3]}", dump_line)
        entry.thread.native_id, entry.status = int(match[1] or match[3]), match[2] or "(state = ?)"
        return entry
    if match := HADOOP_HEADER.match(text):
        return new_entry(match[2], dump_line, int(match[1]))
    if end := UNQUOTED.search(text):
        return _described(text[: end.start()], text[end.end() :], dump_line)
    return None


def read_state(entry: Entry, text: str) -> None:
    """Note the state that some words give, with any lock and owner that follow it."""
    if state := STATE.search(text):
        entry.thread.state = cast(State, state[0])
        if text.startswith(" on ", state.end()):
            read_wanted(entry, text[state.end() :])


def read_wanted(entry: Entry, text: str) -> None:
    """Note the lock and its owner, from words such as `on a.Lock@1f owned by "main" Id=1`."""
    lock, _, owner = text.partition(" owned by")
    entry.wanted = lock_in(lock)
    read_owner(entry, owner)


def read_owner(entry: Entry, text: str) -> None:
    """Note the thread that the words after "owned by" name."""
    if text.startswith(": "):  # JConsole gives only the name.
        entry.owner = text[2:]
        return
    match = OWNER_ID.search(text)
    name = text[: match.start() if match else None].strip()
    if match and (entry.thread.java_id or not name):  # IntelliJ gives an owner's id, but no thread its own.
        entry.owner = int(match[1] or match[2])
    elif name:
        entry.owner = name.removeprefix('"').removesuffix('"')


def _described(name: str, status: str, dump_line: int) -> Entry:
    entry = new_entry(name, dump_line)
    thread, entry.status = entry.thread, status[:MAX_STATUS]
    own = entry.status.partition(" owned by")[0]
    fields = {key.lower().rstrip("="): value for key, value in reversed(FIELD.findall(own))}
    thread.java_id = _decimal(fields.get("#") or fields.get("id") or fields.get("t@"))
    tid, nid = _number(fields.get("tid")), _number(fields.get("lwp_id") or fields.get("nid"))
    if tid and tid >= MIN_ADDRESS:
        thread.address = tid
    elif tid and thread.java_id is None:
        thread.java_id = tid
    thread.native_id = nid or (_decimal(fields.get("[")) if "#" in fields else None)
    thread.cpu_seconds, thread.elapsed_seconds = _seconds(fields.get("cpu")), _seconds(fields.get("elapsed"))
    words = own.split()
    thread.virtual = "virtual" in words
    thread.daemon = thread.virtual or "daemon" in words or (False if "prio" in fields else None)
    read_state(entry, entry.status)
    return entry


def _decimal(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() else None


def _number(text: str | None) -> int | None:
    if not text or not HEX.fullmatch(text):
        return None
    return int(text, 10 if text.isdecimal() and len(text) not in HEX_WIDTHS else 16)


def _seconds(text: str | None) -> float | None:
    match = TIME.fullmatch(text or "")
    return round(float(match[1].replace(",", ".")) / (1000 if match[2] == "ms" else 1), 9) if match else None

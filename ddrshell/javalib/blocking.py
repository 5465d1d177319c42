"""What a thread is blocked in, as the class library's frames on top of its stack show it. It needs no objects."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice, takewhile
from typing import NamedTuple

from ddrshell.javalib.frames import is_library
from ddrshell.javalib.frameworks.catalogue import Role, has_role, may_be_in_framework
from ddrshell.model.threads import Frame, JavaThread

CACHED_STACKS = 4096

# The first pattern that matches decides, so one that is built on another comes before it.
IN_NATIVE_CODE = {
    "listener": r"(Socket\w*|Net)\.\w*[aA]ccept|waitForProcessExit|WatchService|waitForReferencePending|Datagram",
    "name lookup": r"lookupAllHostAddr|getHostByAddr",
    "socket connect": r"(Socket\w*|Net)\.\w*[cC]onnect",
    "socket write": r"Socket(Impl|Dispatcher|ChannelImpl|OutputStream)\.\w*[wW]rite",
    "socket read": r"Socket\w*(\$\w+)?\.\w*([rR]ead|park)|Net\.poll",
    "selector": r"Selector|[eE]poll|EPoll|Poller",
    "pipe write": r"SinkChannelImpl\.write",
    "pipe read": r"SourceChannelImpl\.read|PipeInputStream\.read",
    "file lock": r"FileChannelImpl\.lock",
    "file write": r"(FileOutputStream|RandomAccessFile|FileDispatcher\w*)\.p?write",
    "file read": r"(FileInputStream|RandomAccessFile|FileDispatcher\w*)\.p?read",
    "file call": r"java\.io\.\w*File|FileDispatcher|UnixNative",
}
IN_A_WAIT = {
    "lock": r"Lock(\$\w+)?\.(lock|tryLock|\w+Lock)",
    "child process": r"Process(Impl)?\.waitFor",
    "reply": r"HttpClientImpl\.send|ldap\.Connection\.readReply",
    "pipe write": r"PipedInputStream\.awaitSpace",
    "pipe read": r"PipedInputStream\.read",
    **{kind: IN_NATIVE_CODE[kind] for kind in ("listener", "socket connect", "socket write", "socket read")},
    "selector": r"Selector",  # A virtual thread parks where a platform thread would be in native code.
    "full queue": r"(Queue|Deque)\.(put|offer|transfer)(First|Last)?\b(?!.*Queue\.(take|poll))",
    "empty queue": r"(Queue|Deque)\.(take|poll|remove)",
    "semaphore": r"Semaphore\.",
    "latch": r"CountDownLatch\.await",
    "barrier": r"CyclicBarrier\.|Phaser\.",
    "future": r"Future(Task)?\.(get|join)|ForkJoinTask\.",
    "thread": r"Thread\.join",
    "condition": r"Object\.wait|ConditionObject\.await",
    "sleep": r"\.sleep",
}
INPUT = ("socket read", "pipe read", "file read")  # Any of these may be a wait for the next piece of work.
OUTPUT = ("socket write", "socket connect", "name lookup", "pipe write", "file write", "file lock", "file call")
OUTSIDE = (*INPUT, *OUTPUT, "child process", "reply")
# These may have a timeout that no frame shows: the sockets of JDK 12 and before, and the HTTP client's requests.
HIDES_TIMEOUT = re.compile(r"socketRead0|socketConnect|lookupAllHostAddr|getHostByAddr|HttpClientImpl|Selector")
HANDED_OVER = ("condition", "latch", "semaphore")
SERVER_ROLES: dict[Role, str] = {"reads_socket": "socket read", "writes_socket": "socket write"}
SERVER_FRAMES = 3
SHOWS_TIMEOUT = re.compile(r"\.timed[A-Z]|\.finishTimedConnect")


class Blocking(NamedTuple):
    kind: str  # a key of IN_NATIVE_CODE or IN_A_WAIT; "monitor"; or "" if the frames do not tell
    timed: bool | None = None  # None if they do not tell


def blocking(thread: JavaThread, frames: Sequence[Frame]) -> Blocking:
    """Return what a thread is blocked in, and whether a timeout will end that."""
    if thread.state == "BLOCKED":
        return Blocking("monitor", False)
    if not frames or (thread.state == "RUNNABLE" and frames[0].kind != "native"):
        return Blocking("")
    calls = library_calls(frames)
    if not calls:  # A framework's own native method
        return Blocking("selector" if re.search(IN_NATIVE_CODE["selector"], frames[0].method.full_name) else "")
    blocked = _blocking(calls, thread.state)
    return (blocked.kind in HANDED_OVER and _in_server(frames, blocked)) or blocked


def _in_server(frames: Sequence[Frame], blocked: Blocking) -> Blocking | None:
    """Return a wait for a client's socket, which a server makes through its selector's thread."""
    own = (frame.method for frame in frames if not is_library(frame))
    for method in takewhile(lambda each: may_be_in_framework(each.class_name), islice(own, SERVER_FRAMES)):
        for role, kind in SERVER_ROLES.items():
            if has_role(role, method.class_name, method.name):
                return Blocking(kind, blocked.timed or None)  # The selector's thread may keep the timeout.
    return None


def library_calls(frames: Sequence[Frame]) -> str:
    """Return the names of the methods above the program's innermost frame."""
    return " ".join(frame.method.full_name for frame in takewhile(is_library, frames))


@lru_cache(CACHED_STACKS)
def _blocking(calls: str, state: str) -> Blocking:
    patterns = IN_NATIVE_CODE if state == "RUNNABLE" else IN_A_WAIT
    kind = next((kind for kind, pattern in patterns.items() if re.search(pattern, calls)), "")
    if state == "TIMED_WAITING" or SHOWS_TIMEOUT.search(calls):
        return Blocking(kind, True)
    return Blocking(kind, None if HIDES_TIMEOUT.search(calls) or (state == "RUNNABLE" and not kind) else False)

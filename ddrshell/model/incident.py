"""What a VM noted about the error or the event that it was dumped for."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from ddrshell.arch.cpu import Registers
from ddrshell.model.code import Compilation
from ddrshell.target.signals import SignalInfo


class Reason(StrEnum):
    CRASH = "crash"
    ASSERTION = "assertion"
    FATAL_ERROR = "fatal error"
    MEMORY_TAG = "bad memory tag"
    JAVA_MEMORY = "Java out of memory"
    NATIVE_MEMORY = "native out of memory"
    ABORT = "abort"
    REQUEST = "request"
    EVENT = "event"
    SIGNAL = "signal"
    UNKNOWN = "not recorded"


class Trap(NamedTuple):
    """A signal, and the code that it interrupted."""

    info: SignalInfo
    registers: Registers
    context: int | None = None  # the address of the ucontext_t
    symbol: str | None = None  # as the VM looked it up at the time
    dump_line: int | None = None  # where a text gives its code and address


class Incident(NamedTuple):
    reason: Reason
    evidence: Sequence[str]  # where in the dump this was read
    message: str | None = None  # in the words of the VM or the C library
    source: str | None = None  # file and line
    native_id: int | None = None  # of the thread that it happened in
    trap: Trap | None = None
    exception: int = 0  # the Throwable that caused it
    thread: int = 0  # its address, where threads have no native id
    event: str | None = None  # OpenJ9's dump event, as -Xdump spells it
    origin: Registers | None = None  # the pc and sp of the frame that failed, if there is no trap
    compilation: Compilation | None = None  # as a text tells it
    exception_name: str | None = None  # the class of a Throwable that a text names
    exception_message: str | None = None  # and its message, which is the program's data
    dump_line: int | None = None  # where a text tells of it

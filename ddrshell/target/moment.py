"""What a file tells of its process and its time, without being analysed."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

# These last as long as their JVM, so their addresses and ids tell one run from another.
LASTING_THREADS = ("main", "Reference Handler", "Finalizer", "Signal Dispatcher", "VM Thread", "Common-Cleaner")


class Moment(NamedTuple):
    """One snapshot in a file. What the file does not tell is None. A time with no zone is the JVM's local time."""

    line: int | None = None  # where it starts in a text file, from 1
    time: datetime | None = None
    pid: int | None = None
    started: datetime | None = None  # when the JVM did
    uptime: float | None = None  # in seconds
    version: str | None = None  # the VM's build, as this kind of file words it
    threads: Mapping[str, tuple[int | None, int | None]] = {}  # the address and the kernel's id of LASTING_THREADS
    event: str | None = None  # what it was written for, in the VM's words, with none of the program's data

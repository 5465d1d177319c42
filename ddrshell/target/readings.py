"""What `--pid` read in /proc, beside the memory. It is a note of the snapshot, so that `!pack` keeps it."""

import json
from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Any, NamedTuple


class ThreadReading(NamedTuple):
    cpu_seconds: float
    elapsed_seconds: float  # since it started
    sleeps: int  # how often it has given up the processor to wait
    is_running: bool  # or ready to run
    states: Sequence[int] = ()  # a checksum of its registers and its stack, each time that it was stopped in user code
    sp: int = 0
    stack: str = ""  # the bytes from `sp` on, in hex


class Look(NamedTuple):
    time: float  # in seconds since 1970
    threads: Mapping[int, ThreadReading]  # by the kernel's id, as the VM knows it
    resident: int  # bytes
    descriptors: int
    counters: Mapping[str, int]  # HotSpot's performance counters of the collector


class Readings(NamedTuple):
    files: Mapping[str, str] = {}  # "limits", "status", "fd" and "memory_limit"
    looks: Sequence[Look] = ()  # the oldest first. The last was taken with the snapshot.


def encoded(readings: Readings) -> bytes:
    return json.dumps(readings, separators=(",", ":")).encode()


def decoded(text: str) -> Readings:
    """Return the readings in a note. Raise ValueError if it is not as `encoded` writes it."""
    try:
        files, looks = json.loads(text)
        return Readings({name: str(content) for name, content in files.items()}, [_look(*look) for look in looks])
    except (TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(str(error)) from error


def _look(time: Any, threads: Any, resident: Any, descriptors: Any, counters: Any) -> Look:
    readings = {int(number): _thread(*thread) for number, thread in threads.items()}
    counts = {name: _count(value) for name, value in counters.items()}
    return Look(_seconds(time), readings, _count(resident), _count(descriptors), counts)


def _thread(cpu: Any, elapsed: Any, sleeps: Any, is_running: Any, states: Any, sp: Any, stack: Any) -> ThreadReading:
    probed = list(map(_count, states)), _count(sp), bytes.fromhex(stack).hex()
    return ThreadReading(_seconds(cpu), _seconds(elapsed), _count(sleeps), bool(is_running), *probed)


def _seconds(value: Any) -> float:
    if not isfinite(value):
        raise ValueError(f"{value} is not a time")
    return float(value)


def _count(value: Any) -> int:
    return int(_seconds(value))

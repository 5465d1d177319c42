"""Stops every thread of a process with ptrace(2), which sends it no signal. If this process dies, they run on."""

import ctypes
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ddrshell.target.elf_format import NT_PRSTATUS

PTRACE_DETACH, PTRACE_GETREGSET, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4204, 0x4206, 0x4207
MAX_REGISTER_BYTES = 1024
ALL_CHILDREN = 0x40000000  # __WALL
STOP_TIMEOUT = 0.5  # seconds; a thread that takes longer is asleep in the kernel
POLL_SECONDS = 0.0002

libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.argtypes, libc.ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long


@contextmanager
def stopped(pid: int, only: int | None = None) -> Iterator[dict[int, bytes | None]]:
    """Stop a process for the block, or `only` one of its threads, and yield each thread's registers.

    They are None for a thread that sleeps in the kernel and cannot be woken, which changes no memory.
    """
    signals: dict[int, int] = {}  # of each stopped thread: one that was about to be handled, or 0
    threads: dict[int, bytes | None] = {}
    try:
        seen = set[int]()
        # Until it stops, a thread may start another.
        while fresh := [tid for tid in ([only] if only else _threads_of(pid)) if tid not in seen]:
            seen.update(fresh)
            threads |= dict.fromkeys(_await_stops([tid for tid in fresh if _seize(tid)], signals))
        threads |= {tid: _registers(tid) for tid in signals}
        yield threads
    finally:
        for tid, signal in signals.items():
            libc.ptrace(PTRACE_DETACH, tid, 0, signal)


def _threads_of(pid: int) -> list[int]:
    return sorted(map(int, os.listdir(f"/proc/{pid}/task")))


def _ptrace(request: int, tid: int, address: int = 0, data: int = 0) -> None:
    if libc.ptrace(request, tid, address, data) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _seize(tid: int) -> bool:
    """Attach to a thread and ask it to stop. Return False if it has ended."""
    try:
        _ptrace(PTRACE_SEIZE, tid)
        _ptrace(PTRACE_INTERRUPT, tid)
    except ProcessLookupError:
        return False
    except PermissionError:  # So it is for one that is ending, too.
        with suppress(FileNotFoundError, ProcessLookupError), open(f"/proc/{tid}/stat", "rb") as status:
            if status.read().rpartition(b") ")[2][:1] not in (b"Z", b"X"):
                raise
        return False
    return True


def _await_stops(waiting: list[int], signals: dict[int, int]) -> list[int]:
    """Return the threads that did not stop in time. WNOWAIT lets a stop's signal outlive this process."""
    deadline = time.monotonic() + STOP_TIMEOUT
    options = os.WSTOPPED | os.WEXITED | os.WNOHANG | os.WNOWAIT | ALL_CHILDREN
    while True:
        states = {tid: os.waitid(os.P_PID, tid, options) for tid in waiting}
        for tid, state in states.items():
            if state and state.si_code in (os.CLD_TRAPPED, os.CLD_STOPPED):
                signals[tid] = 0 if state.si_status >> 8 else state.si_status
        waiting = [tid for tid, state in states.items() if state is None]
        if not waiting or time.monotonic() > deadline:
            return waiting
        time.sleep(POLL_SECONDS)


def _registers(tid: int) -> bytes:
    room = ctypes.create_string_buffer(MAX_REGISTER_BYTES)
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(room), len(room))
    _ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, ctypes.addressof(vector))
    return room.raw[: vector[1]]

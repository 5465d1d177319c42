"""Light looks at a running JVM. Only the few threads that burn the processor are stopped, one at a time.

Source: proc_pid_stat(5), proc_pid_syscall(5), and HotSpot's runtime/perfMemory.hpp, JDK 8 to 25.
"""

import os
import re
import struct
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ddrshell.plumbing.cgroups import memory_limits_of
from ddrshell.target.live.mappings import ProcMapping, mappings_of
from ddrshell.target.live.status import kilobyte_rows, status_of
from ddrshell.target.live.stopping import stopped
from ddrshell.target.readings import Look, ThreadReading

MAX_DESCRIPTORS = 100_000  # whose targets are listed
MAX_PROBED = 8  # running threads that a look stops, those with the most processor time
MAX_STACK = 64 << 10  # bytes of each
PROBES = 4  # stops of each in one look. A loop has several states, and it takes some tries to meet one twice.
BETWEEN_PROBES = 0.005  # seconds
MAX_COUNTER_BYTES = 2 << 20
PROLOGUE = struct.Struct("=24xii")  # entry_offset, num_entries
ENTRY = struct.Struct("=iii4xi")  # entry_length, name_offset, vector_length, data_offset
COUNTER = struct.Struct("=q")
WANTED_COUNTERS = re.compile(r"sun\.gc\..*\.(used|invocations|time)|sun\.os\.hrt\.frequency")


def look_at(pid: int, probes: bool) -> Look:
    """Return the process's figures now. With `probes`, also the state of its running threads."""
    now, mappings = time.time(), mappings_of(pid)
    threads, inner_ids = dict[int, ThreadReading](), dict[int, int]()
    for tid in map(int, os.listdir(f"/proc/{pid}/task")):
        with suppress(FileNotFoundError, ProcessLookupError):  # It has ended.
            inner_ids[tid], threads[tid] = _thread(pid, tid)
    running = [tid for tid, thread in threads.items() if probes and thread.is_running]
    running = sorted(running, key=lambda tid: -threads[tid].cpu_seconds)[:MAX_PROBED]
    for _ in range(PROBES if running else 0):
        for tid in running:
            with suppress(FileNotFoundError, ProcessLookupError):
                threads[tid] = _probed(pid, tid, threads[tid], mappings)
        time.sleep(BETWEEN_PROBES)
    resident, descriptors = kilobyte_rows(f"/proc/{pid}/status").get("VmRSS", 0), len(os.listdir(f"/proc/{pid}/fd"))
    by_inner_id = {inner_ids[tid]: thread for tid, thread in threads.items()}
    return Look(now, by_inner_id, resident, descriptors, _counters(pid, mappings))


def files_of(pid: int) -> dict[str, str]:
    """Return the process's limits, status and descriptors as text, and its container's memory limit if it has one."""
    files = {name: Path(f"/proc/{pid}/{name}").read_text(errors="replace") for name in ("limits", "status")}
    links = []
    for number in islice(sorted(map(int, os.listdir(f"/proc/{pid}/fd"))), MAX_DESCRIPTORS):
        with suppress(FileNotFoundError):  # It was closed.
            target = os.readlink(f"/proc/{pid}/fd/{number}").replace("\n", "\\n")
            links.append(f"{number}\t{target}\n")
    files["fd"] = "".join(links)
    if limits := memory_limits_of(pid):
        files["memory_limit"] = str(min(limit.size for limit in limits))
    return files


def _thread(pid: int, tid: int) -> tuple[int, ThreadReading]:
    """Return a thread's id in its own namespace, and its figures."""
    fields = Path(f"/proc/{pid}/task/{tid}/stat").read_bytes().rpartition(b") ")[2].split()
    status, tick = status_of(tid), os.sysconf("SC_CLK_TCK")
    cpu, started = (int(fields[11]) + int(fields[12])) / tick, int(fields[19]) / tick
    elapsed = max(round(time.clock_gettime(time.CLOCK_BOOTTIME) - started, 2), 0)
    reading = ThreadReading(cpu, elapsed, int(status.get("voluntary_ctxt_switches", 0)), fields[0] == b"R")
    return int(status.get("NSpid", str(tid)).split()[-1]), reading


def _probed(pid: int, tid: int, thread: ThreadReading, mappings: Sequence[ProcMapping]) -> ThreadReading:
    """Stop one thread, and return its reading with the state that it was in."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory, stopped(pid, only=tid) as threads:
        registers, words = threads.get(tid), Path(f"/proc/{pid}/task/{tid}/syscall").read_text().split()
        sp = int(words[-2], 16) if len(words) >= 3 else 0
        end = next((mapping.end for mapping in mappings if mapping.start <= sp < mapping.end), None)
        if not (registers and end):
            return thread
        try:
            stack = os.pread(memory.fileno(), min(end - sp, MAX_STACK), sp)
        except OSError:  # The stack was a virtual thread's, or is gone.
            return thread
    is_in_user_code = words[0] == "-1"
    states = [*thread.states, zlib.crc32(registers + stack)] if is_in_user_code else thread.states
    return thread._replace(states=states, sp=sp, stack=stack.hex())


def _counters(pid: int, mappings: Sequence[ProcMapping]) -> dict[str, int]:
    """Return the collector's counters, or none if the VM does not share them in a file."""
    shared = next((mapping for mapping in mappings if "/hsperfdata_" in mapping.path and mapping.is_shared), None)
    counters = dict[str, int]()
    if shared is None:
        return counters
    with suppress(OSError, struct.error), open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        content = os.pread(memory.fileno(), min(shared.end - shared.start, MAX_COUNTER_BYTES), shared.start)
        at, count = PROLOGUE.unpack_from(content)
        for _ in range(min(count, len(content) // ENTRY.size)):
            length, name_at, elements, data_at = ENTRY.unpack_from(content, at)
            name = content[at + name_at : at + data_at].partition(b"\0")[0].decode(errors="replace")
            if not elements and WANTED_COUNTERS.fullmatch(name):
                (counters[name],) = COUNTER.unpack_from(content, at + data_at)
            at += length
    return counters

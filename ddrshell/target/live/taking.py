"""The helper that takes a snapshot: python -m ddrshell.target.live.taking PID DESCRIPTOR PARENT

It is a process of its own, away from the terminal, so that Ctrl-Z or a blocked write cannot hold it up while the JVM
is stopped. It ends with its parent, and the kernel then lets the JVM go. It prints one line of JSON.
"""

import json
import os
import signal
import sys
import time
from bisect import bisect_left
from contextlib import suppress
from pathlib import Path

from ddrshell.target.live import copying, core_writing
from ddrshell.target.live.mappings import Need, needs
from ddrshell.target.live.status import status_of
from ddrshell.target.live.stopping import libc, stopped

SET_PARENT_DEATH_SIGNAL = 1


def take(pid: int, descriptor: int) -> dict[str, object]:
    folder = Path(f"/proc/{pid}")
    with (folder / "exe").open("rb") as program:
        start = program.read(64)
    process = core_writing.Process(pid, start, (folder / "cmdline").read_bytes(), (folder / "auxv").read_bytes())
    is_contained = len(status_of(pid).get("NSpid", "").split()) > 1
    began = time.monotonic()
    with stopped(pid) as threads:
        # The VM knows its threads by the ids that they have in its own namespace.
        known = {(_inner_id(tid) if is_contained else tid): found for tid, found in threads.items() if found}
        wanted = needs(pid)
        notes = core_writing.notes(process, known, wanted)
        headers = core_writing.start_of_core(process, notes, [(need, 0) for need in wanted])
        offsets, size = copying.places(wanted, len(headers))
        os.ftruncate(descriptor, size)
        work = list(copying.jobs(wanted, offsets))
        unread = copying.copy(pid, descriptor, work)
    seconds = time.monotonic() - began
    segments = [(_up_to(unread, need, offset), offset) for need, offset in zip(wanted, offsets, strict=True)]
    with open(descriptor, "r+b", closefd=False) as file:
        file.write(core_writing.start_of_core(process, notes, segments))
    return {"seconds": seconds, "bytes": sum(size for _, size, _ in work), "asleep": len(threads) - len(known)}


def _inner_id(tid: int) -> int:
    return int(status_of(tid)["NSpid"].split()[-1])


def _up_to(unread: list[int], need: Need, offset: int) -> Need:
    """A hole would read as zeros, so the segment ends where the first part of it could not be read."""
    following = bisect_left(unread, offset)
    return need._replace(size=min(need.size, unread[following] - offset)) if following < len(unread) else need


def main(pid: int, descriptor: int, parent: int) -> None:
    libc.prctl(SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL), 0, 0, 0)
    if os.getppid() != parent:
        return
    try:
        outcome = take(pid, descriptor)
    except OSError as error:
        outcome = {"errno": error.errno}
    with suppress(BrokenPipeError):
        print(json.dumps(outcome), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

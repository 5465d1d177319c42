"""The helper that takes a snapshot: python -m ddrshell.target.live.taking PID DESCRIPTOR PARENT MAX_CACHED LOOKS MS

It is a process of its own, away from the terminal, so that Ctrl-Z or a blocked write cannot hold it up while the JVM
is stopped. It ends with its parent, and the kernel then lets the JVM go. It prints one line of JSON.
"""

import json
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from ddrshell.target.live import copying, core_writing, looking
from ddrshell.target.live.planning import planner_for
from ddrshell.target.live.ranges import merged
from ddrshell.target.live.status import status_of
from ddrshell.target.live.stopping import libc, stopped
from ddrshell.target.readings import Readings

PR_SET_PDEATHSIG = 1


def take(pid: int, snapshot: int, max_cached: int | None, samples: int = 1, interval: float = 0) -> dict[str, object]:
    looks = []
    for _ in range(samples - 1):
        looks.append(looking.look_at(pid, probes=True))
        time.sleep(interval)
    folder = Path(f"/proc/{pid}")
    with (folder / "exe").open("rb") as program:
        start = program.read(64)
    process = core_writing.Process(pid, start, (folder / "cmdline").read_bytes(), (folder / "auxv").read_bytes())
    is_contained = len(status_of(pid).get("NSpid", "").split()) > 1
    copier = copying.Copier(pid, snapshot, max_cached)
    with planner_for(pid) as planner:
        planner.plan()  # This opens the mapped files, which may be slow, while the JVM still runs.
        looks.append(looking.look_at(pid, probes=samples > 1))
        readings = core_writing.readings_note(Readings(looking.files_of(pid), looks))
        began, stopped_at = time.monotonic(), time.time()
        with stopped(pid) as threads:
            # The VM knows its threads by the ids that they have in its own namespace.
            known = {(_inner_id(tid) if is_contained else tid): state for tid, state in threads.items() if state}
            plan = planner.plan()
            notes = core_writing.notes(process, known, [part.mapping for part in plan.parts], stopped_at) + readings
            room = core_writing.room_for_headers(notes, plan.parts)
            offsets, size = copying.lay_out(plan.parts, room)
            os.ftruncate(snapshot, size)
            copier.copy(list(copying.jobs(plan.parts, offsets, can_wait=False)))
        seconds = time.monotonic() - began
        copier.copy(list(copying.jobs(plan.parts, offsets, can_wait=True)))
    unread = merged(copier.unread)
    segments = [each for part in plan.parts for each in core_writing.segments_of(part, offsets[part.mapping], unread)]
    core_writing.write_headers(snapshot, process, notes, segments, room)
    return {
        "seconds": seconds,
        "bytes": plan.size,
        "asleep": len(threads) - len(known),
        "too_large": sorted({mapping.path for mapping in plan.too_large}),
        "unreachable": sorted({mapping.path for mapping in plan.unreachable}),
    }


def _inner_id(tid: int) -> int:
    return int(status_of(tid)["NSpid"].split()[-1])


def main(pid: int, snapshot: int, parent: int, max_cached: int, samples: int = 1, milliseconds: int = 0) -> None:
    libc.prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
    if os.getppid() != parent:
        return
    try:
        outcome = take(pid, snapshot, max_cached or None, samples, milliseconds / 1000)
    except OSError as error:
        outcome = {"errno": error.errno}
    with suppress(BrokenPipeError):
        print(json.dumps(outcome), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""How long a safepoint has been waiting for its threads, and whether one of them cannot answer soon."""

from collections.abc import Sequence

from ddrshell.backends.hotspot.code.nmethod import NMethod
from ddrshell.backends.hotspot.release import feature_release
from ddrshell.backends.hotspot.stacks.activation import HotSpotFrame
from ddrshell.backends.hotspot.stacks.cpus.frames import CpuFrames
from ddrshell.backends.hotspot.stacks.return_search import MAX_INSTRUCTIONS, CodePath, stepped
from ddrshell.backends.hotspot.vitals.counters import counters
from ddrshell.layout.types import Types
from ddrshell.model.threads import Frame
from ddrshell.plumbing.errors import Unsupported
from ddrshell.target.process import Target

# From this release the timers start with the VM thread, and the time in a safepoint leaves out that to reach it.
FIRST_WITH_SAFEPOINT_TRACING = 13
UNTIMED_SECONDS = 1e-6  # Before it, about this much passes between stopping one timer and starting the other.


def seconds_since_request(target: Target, types: Types) -> float | None:
    """Return a lower bound on the age of the current safepoint, or None if the dump has no counters or no clock.

    Counters add up the time in and between safepoints, and stand still from the start of one until its end.
    Source: services/runtimeService.cpp and runtime/safepoint.cpp, JDK 8 to 27.
    """
    try:
        values = counters(types)
        frequency, created = values["sun.os.hrt.frequency"], values["sun.rt.createVmBeginTime"] / 1000
        timed = (values["sun.rt.applicationTime"] + values["sun.rt.safepointTime"]) / frequency
        if feature_release(types) >= FIRST_WITH_SAFEPOINT_TRACING:
            timed += values["sun.rt.safepointSyncTime"] / frequency
            timers_started = values["sun.rt.vmInitDoneTime"] / 1000 - created
        else:
            timed += values["sun.rt.safepoints"] * UNTIMED_SECONDS
            timers_started = values["sun.rt.createVmEndTime"] / 1000 - created
    except (Unsupported, KeyError, ZeroDivisionError):
        return None
    if ticks := values.get("sun.os.hrt.ticks"):  # Until JDK 24, a sampler goes on counting during a safepoint.
        uptime = ticks / frequency
    elif target.snapshot_time is not None:
        uptime = target.snapshot_time - created
    else:
        return None
    return max(uptime - timers_started - timed, 0)


def is_in_loop_without_poll(frames: Sequence[Frame]) -> bool:
    """Return whether a running thread is in a compiled loop that may go round any number of times with no poll."""
    top = frames[0] if frames else None
    if not isinstance(top, HotSpotFrame) or top.activation.code is None or top.activation.registers is None:
        return False
    return _returns_to(top.activation.cpu, top.activation.code, top.activation.cursor.pc)


def _returns_to(cpu: CpuFrames, code: NMethod, start: int) -> bool:
    """Return whether some path leads from a pc back to it, past no poll and no call."""
    pending, seen = [start], set[int]()
    while pending and len(seen) < MAX_INSTRUCTIONS:
        pc = pending.pop()
        if pc in seen or not code.code_start <= pc < code.end or cpu.is_poll(pc):
            continue
        seen.add(pc)
        path = CodePath(cpu.arch, cpu.memory, {cpu.arch.pc: pc}, {})
        kind, target = stepped(cpu, path)
        following = [path.registers[cpu.arch.pc]] if kind in ("next", "branch") else []
        if kind in ("jump", "branch") and target:
            following.append(target)
        if start in following:
            return True
        pending += following
    return False

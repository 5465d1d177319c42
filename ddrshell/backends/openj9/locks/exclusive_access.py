"""Exclusive VM access and safe points: who has stopped the world, and who keeps it from stopping."""

from collections.abc import Callable
from functools import partial

from ddrshell.backends.openj9.structures import gc_extensions, is_fork, ras_of, vm_thread_of
from ddrshell.backends.openj9.threads.states import ThreadFlags
from ddrshell.layout.types import Struct, Types
from ddrshell.model.locks import WorldStop
from ddrshell.model.threads import JavaThread, Threads
from ddrshell.plumbing.problems import Problems
from ddrshell.target.process import Target

MAX_CLOCK_SKEW = 1  # second


def world_stop(java_vm: Struct, target: Target, threads: Threads, problems: Problems) -> WorldStop | None:
    idle, held = (java_vm.types.constant("J9Consts", f"J9_XACCESS_{name}") for name in ("NONE", "EXCLUSIVE"))
    state = java_vm["exclusiveAccessState"]
    name, asks, delays = "exclusive VM access", _asks_for_access, _delays_access
    if state == idle and java_vm.has("safePointState"):
        state = java_vm["safePointState"]
        name, delays = "safepoint", _delays_safe_point
        asks = _holds_safe_point if state == held else _asks_for_safe_point
    if state == idle:
        return None
    threads_where = partial(_threads_where, java_vm.types, threads, problems)
    requester = next(iter(threads_where(asks)), None)  # None if a thread from outside the VM asked
    unanswered = [] if state == held else [thread for thread in threads_where(delays) if thread is not requester]
    reason = None
    if collector_stops_world(java_vm, threads, problems):
        reason = "garbage collection"
    elif requester and is_fork(target, java_vm) and requester.native_id == ras_of(java_vm)["tid"]:
        reason = "writing this dump"  # Any other thread may be writing another dump.
    stop = WorldStop(name, state == held, requester.name if requester else None, reason, unanswered)
    return stop._replace(seconds=seconds_since_request(java_vm, target)) if unanswered else stop


def seconds_since_request(java_vm: Struct, target: Target) -> float | None:
    """Return the age of the latest request at the time of a snapshot. Other dumps of a waiting VM have no clock.

    The request and the VM's start are in nanoseconds of one clock. Source: vm/VMAccess.cpp, OpenJ9 0.46 to 0.60.
    """
    if target.snapshot_time is None:
        return None
    requested = java_vm.follow("omrVM").follow("exclusiveVMAccessStats")["startTime"]
    uptime_then = (requested - ras_of(java_vm)["startTimeNanos"]) / 1e9
    uptime = target.snapshot_time - ras_of(java_vm)["startTimeMillis"] / 1000
    if not 0 <= uptime_then <= uptime + MAX_CLOCK_SKEW:  # On some CPUs the request is in other units.
        return None
    return float(max(uptime - uptime_then, 0))


def collector_stops_world(java_vm: Struct, threads: Threads, problems: Problems) -> bool:
    """Return whether a collection holds exclusive VM access, or is about to.

    A thread claims the next collection before it asks for access, so it may still be queued behind another.
    Source: OMR's gc/base/EnvironmentBase.cpp, OpenJ9 0.46 to 0.59.
    """
    claimant = gc_extensions(java_vm)["gcExclusiveAccessThreadId"]

    def is_queued(thread: Struct) -> bool:
        return thread["omrVMThread"] == claimant and ThreadFlags(thread).public("QUEUED_FOR_EXCLUSIVE")

    return bool(claimant) and not _threads_where(java_vm.types, threads, problems, is_queued)


def _threads_where(
    types: Types, threads: Threads, problems: Problems, test: Callable[[Struct], bool]
) -> list[JavaThread]:
    matching = []
    for thread in threads.platform():
        with problems.guard(f"the VM access of {thread.name}"):
            if test(vm_thread_of(types, thread)):
                matching.append(thread)
    return matching


def _asks_for_access(thread: Struct) -> bool:
    # A thread that waits for a safe point has its count set too, while others can still stop the world.
    queued = ThreadFlags(thread).public("QUEUED_FOR_EXCLUSIVE")
    wants_safe_point = thread.has("safePointCount") and thread["safePointCount"]
    return bool(thread.follow("omrVMThread")["exclusiveCount"]) and not (queued or wants_safe_point)


def _delays_access(thread: Struct) -> bool:
    # A thread in native code keeps its access flag, but is only waited for inside a JNI critical region.
    flags = ThreadFlags(thread)
    return flags.public("JNI_CRITICAL_ACCESS") or (flags.public("VM_ACCESS") and not flags.in_native)


def _asks_for_safe_point(thread: Struct) -> bool:
    return bool(thread["safePointCount"]) and not ThreadFlags(thread).public("REQUEST_SAFE_POINT")


def _holds_safe_point(thread: Struct) -> bool:
    # One that waits for its turn has its count set too, but is halted. vm/VMAccess.cpp, OpenJ9 0.46 to 0.59.
    return bool(thread["safePointCount"]) and not ThreadFlags(thread).public("HALTED_AT_SAFE_POINT")


def _delays_safe_point(thread: Struct) -> bool:
    flags = ThreadFlags(thread)
    return flags.public("REQUEST_SAFE_POINT") and not flags.public("NOT_COUNTED_BY_SAFE_POINT")

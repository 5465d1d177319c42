"""What a platform thread was doing, from the flags of its J9VMThread."""

from ddrshell.javalib.thread_states import UNKNOWN, Status
from ddrshell.layout.types import Struct
from ddrshell.model.threads import State


class ThreadFlags:
    """The flags that the VM keeps for a thread, and those that its thread library keeps."""

    def __init__(self, vm_thread: Struct) -> None:
        self._types = vm_thread.types
        self._public = vm_thread["publicFlags"]
        self.os_thread = vm_thread.follow("osThread", as_type="J9AbstractThread")
        self._os = self.os_thread["flags"] if self.os_thread else 0
        self.in_native = vm_thread.has("inNative") and bool(vm_thread["inNative"])

    def public(self, name: str) -> bool:
        return bool(self._public & self._types.constant("J9Consts", f"J9_PUBLIC_FLAGS_{name}"))

    def os(self, name: str) -> bool:
        return bool(self._os & self._types.constant("J9AbstractThread", f"J9THREAD_FLAG_{name}"))

    @property
    def at_rest(self) -> bool:
        return any(self.os(name) for name in ("BLOCKED", "WAITING", "PARKED", "SLEEPING", "SUSPENDED"))


def platform_status(vm_thread: Struct, *, has_monitor: bool) -> Status:
    """Return a platform thread's state and activity.

    A public flag is set a little before the thread stops, so the thread library's flags must agree with it.
    It also stays set after the thread has the monitor that it wanted, for as long as the world is stopped.
    """
    flags = ThreadFlags(vm_thread)
    if not flags.os_thread:
        return UNKNOWN
    if flags.os("SUSPENDED") or flags.public("HALT_THREAD_JAVA_SUSPEND"):
        return Status("RUNNABLE", "suspended")
    waiting: State = "TIMED_WAITING" if flags.os("TIMER_SET") or flags.public("THREAD_TIMED") else "WAITING"
    if has_monitor and (flags.public("THREAD_BLOCKED") or flags.public("THREAD_WAITING")):
        return Status("RUNNABLE", _runnable_activity(flags))
    if flags.public("THREAD_BLOCKED"):
        return Status("BLOCKED", "entering a monitor")
    if flags.public("THREAD_WAITING") and flags.os("BLOCKED"):
        return Status("BLOCKED", "re-entering a monitor after Object.wait")
    if flags.public("THREAD_WAITING") and flags.os("WAITING"):
        return Status(waiting, "in Object.wait")
    if flags.os("PARKED"):
        return Status(waiting, "parked")
    if flags.os("SLEEPING"):
        return Status("TIMED_WAITING", "sleeping")
    if flags.os("DEAD"):
        return Status("TERMINATED")
    return Status("RUNNABLE", _runnable_activity(flags))


def saved_context(vm_thread: Struct) -> int | None:
    """Return the address of the ucontext_t that the VM noted, if this thread crashed."""
    info = vm_thread.follow("gpInfo", as_type="OMRUnixSignalInfo")
    return info.follow("platformSignalInfo")["context"] if info else None


def _runnable_activity(flags: ThreadFlags) -> str | None:
    if flags.os("BLOCKED"):
        return "blocked on a VM mutex"
    if flags.os("WAITING"):
        return "waiting on a VM mutex"
    return "in native" if flags.in_native or not flags.public("VM_ACCESS") else None

"""What a thread was doing. For a virtual thread the class library says, and so both VMs read it alike."""

from typing import NamedTuple

from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject, Objects
from ddrshell.model.threads import State


class Status(NamedTuple):
    state: State
    activity: str | None = None


UNKNOWN = Status("UNKNOWN")
AWAITS_CARRIER = "waiting for a carrier"
PINNED = "parked, pinned"

# By the name of the constant in java.lang.VirtualThread: the numbers change between releases.
VIRTUAL_STATES = {
    "NEW": Status("NEW"),
    "TERMINATED": Status("TERMINATED"),
    "RUNNING": Status("RUNNABLE"),
    **dict.fromkeys(("STARTED", "RUNNABLE", "UNPARKED", "YIELDED", "UNBLOCKED"), Status("RUNNABLE", AWAITS_CARRIER)),
    **dict.fromkeys(
        ("PARKING", "TIMED_PARKING", "YIELDING", "WAITING", "TIMED_WAITING"), Status("RUNNABLE", "unmounting")
    ),
    "PARKED": Status("WAITING", "parked"),
    "TIMED_PARKED": Status("TIMED_WAITING", "parked"),
    "PINNED": Status("WAITING", PINNED),
    "TIMED_PINNED": Status("TIMED_WAITING", PINNED),
    **dict.fromkeys(("BLOCKING", "BLOCKED"), Status("BLOCKED", "entering a monitor")),
    "WAIT": Status("WAITING", "in Object.wait"),
    "TIMED_WAIT": Status("TIMED_WAITING", "in Object.wait"),
}
RUNNING = VIRTUAL_STATES["RUNNING"]  # Its carrier knows more.


class VirtualStates:
    """The meanings of `VirtualThread.state` in this class library."""

    def __init__(self, objects: Objects, virtual_thread: JavaClass) -> None:
        names = filter(virtual_thread.static_field, (*VIRTUAL_STATES, "SUSPENDED"))
        numbers = {name: objects.static(virtual_thread, name) for name in names}
        suspended = numbers.pop("SUSPENDED", 0)
        self._mask = ~suspended if isinstance(suspended, int) else -1
        self._statuses = {number: VIRTUAL_STATES[name] for name, number in numbers.items()}

    def of(self, thread: JavaObject) -> Status:
        return self.of_number(thread.integer("state"))

    def of_number(self, state: int) -> Status:
        return self._statuses.get(state & self._mask, UNKNOWN)

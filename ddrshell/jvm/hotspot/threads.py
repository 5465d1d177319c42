"""HotSpot's threads."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ddrshell.errors import Unsupported
from ddrshell.jvm.hotspot.threadlist import platform_threads
from ddrshell.jvm.threads import Frame, FrameSlot, JavaThread, Threads
from ddrshell.problems import remembered

if TYPE_CHECKING:
    from ddrshell.jvm.hotspot.vm import HotSpot


class HotSpotThreads(Threads):
    def __init__(self, vm: "HotSpot") -> None:
        self.vm = vm
        self.problems = vm.problems

    @remembered
    def platform(self) -> Sequence[JavaThread]:
        return platform_threads(self.vm)

    def virtual(self) -> Sequence[JavaThread]:
        return []

    def frames(self, thread: JavaThread) -> Sequence[Frame]:
        raise Unsupported("HotSpot stacks cannot be walked yet")

    def slots(self, frame: Frame) -> Sequence[FrameSlot]:
        raise Unsupported("HotSpot stacks cannot be walked yet")

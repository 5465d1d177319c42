"""What HotSpot's frames and generated code look like: one module for each CPU, named as in `arch`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.stacks.cpus.frames import CpuFrames
    from ddrshell.backends.hotspot.vm import HotSpot


def frames_for(vm: "HotSpot") -> "CpuFrames":
    module = import_module(f"{__name__}.{vm.target.arch.name.lower().replace('-', '_')}")
    frames: CpuFrames = module.Frames(vm)
    return frames

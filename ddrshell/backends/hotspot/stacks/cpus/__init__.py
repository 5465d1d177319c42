"""What HotSpot's frames and generated code look like: one module for each CPU, named as in `arch`."""

from importlib import import_module

from ddrshell.arch.cpu import Arch
from ddrshell.backends.hotspot.stacks.cpus.frames import CpuFrames
from ddrshell.layout.types import Types


def frames_for(types: Types, arch: Arch) -> CpuFrames:
    module = import_module(f"{__name__}.{arch.name.lower().replace('-', '_')}")
    frames: CpuFrames = module.Frames(types, arch)
    return frames

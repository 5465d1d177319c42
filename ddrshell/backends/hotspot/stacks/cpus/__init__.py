"""What HotSpot's frames and generated code look like: one module for each CPU, named as in `arch`."""

from importlib import import_module

from ddrshell.arch.cpu import Arch
from ddrshell.backends.hotspot.stacks.cpus.frames import CpuFrames
from ddrshell.backends.hotspot.vm_structs import VmStructs

CLASSES = {"x86_64": "X86Frames", "aarch64": "AArch64Frames", "ppc64le": "PpcFrames", "s390x": "S390Frames"}


def frames_for(types: VmStructs, arch: Arch) -> CpuFrames:
    module = arch.name.lower().replace("-", "_")
    frames: CpuFrames = getattr(import_module(f"{__name__}.{module}"), CLASSES[module])(types, arch)
    return frames

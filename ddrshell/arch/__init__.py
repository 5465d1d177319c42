"""One module for each CPU. Outside this package, only a backend's module of the same name may import one."""

from ddrshell.arch import aarch64, ppc64le, s390x, x86_64
from ddrshell.arch.cpu import Arch

SUPPORTED: tuple[Arch, ...] = (x86_64.ARCH, aarch64.ARCH, ppc64le.ARCH, s390x.ARCH)
NAMES = f"{', '.join(arch.name for arch in SUPPORTED[:-1])} and {SUPPORTED[-1].name}"

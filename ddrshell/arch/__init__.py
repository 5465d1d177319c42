"""One module for each CPU. Outside this package, only a backend's module of the same name may import one."""

from ddrshell.arch import x86_64
from ddrshell.arch.cpu import Arch

SUPPORTED: tuple[Arch, ...] = (x86_64.ARCH,)

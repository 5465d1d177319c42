"""The reader of ELF cores. It finds out which VM a core holds, and has that VM's backend read it."""

from importlib import import_module

from ddrshell.backends.missing_parts import losses
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm, VmInfo
from ddrshell.plumbing.errors import CannotOpen, ShellError
from ddrshell.plumbing.problems import Problems
from ddrshell.target.elf_core.core import Core
from ddrshell.target.process import Target

LAUNCHER_LIBRARY = "libjli.so"

open_file = Core


class LostVm(Vm):
    """It stands in for a VM whose structures cannot be read, so that the process can still be examined as in gdb."""

    def __init__(self, target: Target, problems: Problems, reason: str) -> None:
        super().__init__(target, None, problems)
        self.family = "cut-off" if target.cut_off else "lost"
        self._refusal = f"no VM can be read in this core: {reason}"

    def missing(self, service: Service) -> str | None:
        native = (Service.PROCESS, Service.REGISTERS, Service.MAPPINGS, Service.LIBRARIES, Service.NATIVE_STACKS)
        return None if service in native else self._refusal

    def info(self) -> VmInfo:
        self.problems.report(self._refusal)
        return VmInfo("unknown", None, None, None, None, {})


def find_vm(target: Target, problems: Problems) -> Vm:
    try:
        vm = _ask_backends(target, problems)
    except CannotOpen:
        raise
    except ShellError as error:
        vm = LostVm(target, problems, str(error))
    for loss in losses(vm):
        problems.report(loss)
    return vm


def _ask_backends(target: Target, problems: Problems) -> Vm:
    """Return the VM from the first backend whose `find_vm` does not return None."""
    names = {module.name for module in target.modules}
    # OpenJ9 has a libjvm.so too. It comes last otherwise, because looking for it reads the whole core.
    may_be_hotspot = "libjvm.so" in names and not any(name.startswith("libj9vm") for name in names)
    backends = ["hotspot", "openj9"] if may_be_hotspot else ["openj9"]
    for backend in backends:
        vm: Vm | None = import_module(f"ddrshell.backends.{backend}.vm").find_vm(target, problems)
        if vm is not None:
            return vm
    if target.cut_off:
        return LostVm(target, problems, "what would identify one is in the part that is missing")
    if LAUNCHER_LIBRARY in names:
        return LostVm(target, problems, "the Java launcher had not yet loaded it")
    process = target.start_of_arguments or "an unnamed process"
    raise CannotOpen(f"it is a core of '{process}', with no OpenJ9 or HotSpot VM in it")

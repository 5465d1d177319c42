"""What the VM uses parts of the address space for, the Java heap aside."""

from ddrshell.model.code import Area
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm


def known_areas(vm: Vm) -> list[Area]:
    """Return the VM's areas, and the stack of each other thread in the core, which is the mapping that it was in."""
    if vm.crash_report:
        return list(vm.crash_report.areas)
    areas: list[Area] = []
    if vm.has(Service.CODE):
        with vm.problems.guard("the code cache, the VM's segments and the stacks"):
            areas.extend(vm.code.areas())
    with vm.problems.guard("the threads"):
        ids = [*(thread.native_id for thread in vm.known_threads()), *(area.native_id for area in areas)]
        known = {native.id for native in map(vm.native_thread, ids) if native}
        for native in vm.target.threads.values():
            if native.id not in known and (region := vm.target.region_at(native.registers.sp)):
                areas.append(Area(region.start, region.end, f"stack of thread {native.id}", native_id=native.id))
    # The core of a fork has no registers for the process's first thread, whose stack holds the auxiliary vector.
    first = vm.target.region_at(vm.target.auxiliary.get("RANDOM", 0))
    if first and vm.is_fork and not any(area.start < first.end and first.start < area.end for area in areas):
        areas.append(Area(first.start, first.end, f"stack of thread {vm.pid}", native_id=vm.pid))
    return areas

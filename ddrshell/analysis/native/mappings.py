"""The process's address space, and what each part was used for."""

from bisect import bisect_right
from typing import NamedTuple

from ddrshell.analysis.native.areas import known_areas
from ddrshell.model.code import Area
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm
from ddrshell.plumbing.problems import remembered
from ddrshell.target.modules import Module


class MappingUse(NamedTuple):
    start: int
    end: int
    permissions: str | None  # None for a file that the core names but has no segment for
    held: int  # bytes in the core
    module: Module | None
    areas: list[Area]  # those that it overlaps


class Mappings:
    """Lists the mappings. Get it with `session.service`."""

    def __init__(self, vm: Vm) -> None:
        self._vm, self._target, self.problems = vm, vm.target, vm.problems

    @remembered
    def all(self) -> list[MappingUse]:
        target = self._target
        places: dict[int, tuple[int, str | None]] = {start: (end, mode) for start, end, mode, _ in self._vm.regions}
        for module in target.modules:
            for file in module.mappings:
                places.setdefault(file.start, (file.end, None))
        mappings = []
        for start, (end, permissions) in sorted(places.items()):
            held = sum(extent.end - extent.start for extent in target.memory.held(start, end))
            mappings.append(MappingUse(start, end, permissions, held, target.module_at(start), []))
        for area in self._areas():
            position = max(bisect_right(mappings, area.start, key=lambda mapping: mapping.start) - 1, 0)
            while position < len(mappings) and mappings[position].start < area.end:
                if area.start < mappings[position].end:
                    mappings[position].areas.append(area)
                position += 1
        return mappings

    def _areas(self) -> list[Area]:
        vm, areas = self._vm, list[Area]()
        if vm.has(Service.HEAP):
            with self.problems.guard("the spaces of the heap"):
                areas.extend(Area(space.start, space.end, "Java heap") for space in vm.heap_shape.spaces())
        return [area for area in (*areas, *known_areas(vm)) if area.start < area.end]

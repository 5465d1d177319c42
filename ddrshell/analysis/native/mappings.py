"""The process's address space, and what each part was used for."""

from bisect import bisect_right
from typing import NamedTuple

from ddrshell.analysis.native.areas import known_areas
from ddrshell.model.code import Area
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm
from ddrshell.plumbing.problems import remembered


class MappingUse(NamedTuple):
    start: int
    end: int
    permissions: str | None  # None for a file that the core names but has no segment for
    held: int | None  # bytes in the core; None if the dump is no core
    path: str | None
    areas: list[Area]  # those that it overlaps


class Mappings:
    """Lists the mappings. Get it with `session.service`."""

    def __init__(self, vm: Vm) -> None:
        self._vm, self.problems = vm, vm.problems

    @remembered
    def all(self) -> list[MappingUse]:
        if report := self._vm.crash_report:
            self._vm.require(Service.MAPPINGS)
            mappings = [MappingUse(*each[:3], None, each.path, []) for each in report.mappings]
            if not any(each.permissions for each in mappings):  # Only libraries are listed.
                mappings += [MappingUse(area.start, area.end, None, None, None, []) for area in self._areas()]
                mappings.sort(key=lambda mapping: mapping.start)
        else:
            mappings = self._of_core()
        for area in self._areas():
            position = max(bisect_right(mappings, area.start, key=lambda mapping: mapping.start) - 1, 0)
            while position < len(mappings) and mappings[position].start < area.end:
                if area.start < mappings[position].end:
                    mappings[position].areas.append(area)
                position += 1
        return mappings

    def _of_core(self) -> list[MappingUse]:
        places: dict[int, tuple[int, str | None]] = {start: (end, mode) for start, end, mode, _ in self._vm.regions}
        target, mappings = self._vm.target, []
        for module in target.modules:
            for file in module.mappings:
                places.setdefault(file.start, (file.end, None))
        for start, (end, permissions) in sorted(places.items()):
            held, owner = sum(part.end - part.start for part in target.memory.held(start, end)), target.module_at(start)
            mappings.append(MappingUse(start, end, permissions, held, owner.path if owner else None, []))
        return mappings

    def _areas(self) -> list[Area]:
        vm, areas = self._vm, list[Area]()
        if vm.has(Service.HEAP):
            with self.problems.guard("the spaces of the heap"):
                areas.extend(Area(space.start, space.end, "Java heap") for space in vm.heap_shape.spaces())
        return [area for area in (*areas, *known_areas(vm)) if area.start < area.end]

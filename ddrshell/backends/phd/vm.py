"""The reader of PHD files, and the JVM as far as one tells of it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ddrshell.backends.phd.classes import PhdClasses
from ddrshell.backends.phd.file import PhdFile
from ddrshell.backends.phd.header import read_header
from ddrshell.backends.phd.roots import PhdRoots
from ddrshell.model.incident import Incident, Reason
from ddrshell.model.objects import Objects
from ddrshell.model.services import PHD
from ddrshell.model.vm import Vm, VmInfo
from ddrshell.plumbing.problems import Problems
from ddrshell.target.containers.contents import Contents
from ddrshell.target.modules import map_file
from ddrshell.target.moment import Moment
from ddrshell.target.sources import Sources

if TYPE_CHECKING:  # numpy is slow to load.
    from ddrshell.backends.phd.heap_shape import PhdHeap


class Phd(Vm):
    family, kind = "PHD", PHD

    def __init__(self, file: PhdFile, problems: Problems) -> None:
        super().__init__(file, None, problems)
        self._file = file

    def opening_remarks(self) -> Iterator[str]:
        for loss in self._file.catalogue.losses:
            yield f"{loss}. An answer that this makes partial says so, and the exit status is 4"
        if not self._file.header.is_j9:
            yield "a PHD file of IBM Java 1.4.2 has no record of class loaders, so every class is shown as a boot class"

    @cached_property
    def classes(self) -> PhdClasses:
        return PhdClasses(self._file.catalogue, self.problems)

    @cached_property
    def heap_shape(self) -> "PhdHeap":
        from ddrshell.backends.phd.heap_shape import PhdHeap

        return PhdHeap(self._file, self.classes.by_row, self.problems)

    @cached_property
    def objects(self) -> Objects:
        from ddrshell.backends.phd.objects import PhdObjects

        return PhdObjects(self, self._file, self.classes, self.heap_shape)

    @cached_property
    def roots(self) -> PhdRoots:
        return PhdRoots(self.objects)

    def incident(self) -> Incident:
        evidence = "the javacore that was written with it names the event"
        return Incident(Reason.UNKNOWN, [evidence], "it is a portable heap dump")

    def info(self) -> VmInfo:
        header = self._file.header
        details = {"format": f"PHD version {header.version}, of a {8 * header.word}-bit JVM"}
        return VmInfo(
            "J9" if header.is_j9 else "IBM Classic VM", header.build, header.java_version, None, None, details
        )


def open_file(path: Path, sources: Sources, contents: Contents) -> PhdFile:
    return PhdFile(path, contents)


def moments(path: Path) -> Sequence[Moment]:
    with map_file(path) as file:
        return [Moment(version=read_header(file).build)]


find_vm = Phd

"""Finds an OpenJ9 VM in a core, and ties its services together."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ddrshell.dump.core import Core
from ddrshell.jvm.vm import Flag, Vm, VmInfo
from ddrshell.layout.ddr import DdrTypes, read_blob
from ddrshell.layout.table import Struct, Types
from ddrshell.problems import Problems

if TYPE_CHECKING:
    from ddrshell.jvm.openj9.classes import OpenJ9Classes
    from ddrshell.jvm.openj9.locks import OpenJ9Locks
    from ddrshell.jvm.openj9.objects import OpenJ9Objects
    from ddrshell.jvm.openj9.tags_blocks import TaggedBlocks
    from ddrshell.jvm.openj9.threads import OpenJ9Threads

RAS_EYECATCHER = b"J9VMRAS\0" + b"\x55\xaa" * 4
BLOB_POINTER_OFFSET = 24  # The one offset that cannot come from the blob.


class OpenJ9(Vm):
    family = "OpenJ9"

    def __init__(self, core: Core, types: Types, problems: Problems, ras: int) -> None:
        super().__init__(core, types, problems)
        self.ras = types.view("J9RAS", ras)
        self.java_vm = types.view("J9JavaVM", self.ras["vm"])

    @cached_property
    def omr_vm(self) -> Struct:
        return self.java_vm.follow("omrVM")

    @cached_property
    def gc_extensions(self) -> Struct:
        return self.java_vm.follow("gcExtensions", as_type="MM_GCExtensionsBase")

    @cached_property
    def reference_size(self) -> int:
        """Also the size of an object's header and of its lock word."""
        if self.omr_vm.has("_compressObjectReferences"):  # One build serves both sizes.
            return 4 if self.omr_vm["_compressObjectReferences"] else 8
        return self.types.size("J9Object")

    @cached_property
    def classes(self) -> "OpenJ9Classes":
        from ddrshell.jvm.openj9.classes import OpenJ9Classes

        return OpenJ9Classes(self)

    @cached_property
    def objects(self) -> "OpenJ9Objects":
        from ddrshell.jvm.openj9.objects import OpenJ9Objects

        return OpenJ9Objects(self)

    @cached_property
    def threads(self) -> "OpenJ9Threads":
        from ddrshell.jvm.openj9.threads import OpenJ9Threads

        return OpenJ9Threads(self)

    @cached_property
    def locks(self) -> "OpenJ9Locks":
        from ddrshell.jvm.openj9.locks import OpenJ9Locks

        return OpenJ9Locks(self)

    @cached_property
    def native_blocks(self) -> "TaggedBlocks":
        from ddrshell.jvm.openj9.tags_blocks import TaggedBlocks

        return TaggedBlocks(self)

    def info(self) -> VmInfo:
        from ddrshell.jvm.openj9.info import vm_info

        return vm_info(self)

    def flags(self) -> Sequence[Flag]:
        from ddrshell.jvm.openj9.info import flags

        return flags(self)

    def startup_properties(self) -> Mapping[str, str | None]:
        from ddrshell.jvm.openj9.info import startup_properties

        return startup_properties(self)


def find_vm(core: Core, problems: Problems) -> OpenJ9 | None:
    ras = core.facts.get("openj9.ras", lambda: next(core.memory.find(RAS_EYECATCHER), None))
    if ras is None:
        return None
    blob = read_blob(core.memory, core.memory.u64(ras + BLOB_POINTER_OFFSET))
    return OpenJ9(core, DdrTypes(core.memory, blob), problems, ras)

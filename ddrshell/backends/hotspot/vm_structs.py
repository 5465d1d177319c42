"""HotSpot's table of its own types. It tells a field that a release never had from one that the dump should describe.

The backend picks a layout by asking whether a field exists. If a new release drops such a field, its absence must not
pass for a sign of an old release: that would give a wrong answer, such as "no virtual threads", or blame a field that
went years ago.
"""

import re
from functools import cached_property

from ddrshell.backends.hotspot.streams import CompressedStream
from ddrshell.layout.vmstructs import VmStructsTypes
from ddrshell.plumbing.errors import MissingLayout

# Types and fields that decide between layouts, by a release from which on every one has exported them.
# runtime/vmStructs.cpp and each collector's vmStructs_*.hpp, JDK 11 to 28.
EXPORTED_SINCE = {
    11: (
        "JVMFlag",
        "Klass._next_link",
        "ClassLoaderData._klasses",
        "ConstantPool._resolved_klasses",
        "ConstantPoolCache._reference_map",
    ),
    17: (
        "CompressedOops",
        "CompressedKlassPointers",
        "GrowableArrayBase",
        "ClassLoaderData._has_class_mirror_holder",
        "ConstantPool._source_file_name_index",
        "Symbol._vm_symbols[0]",
    ),
    21: (
        "JavaThread._vthread",
        "InstanceKlass._fieldinfo_stream",
        "ConstMethod._flags._flags",
        "ConstantPoolCache._resolved_indy_entries",
        "ZGlobalsForVMStructs._ZPointerLoadGoodMask",
    ),
    25: (
        "G1HeapRegion",
        "G1HeapRegion._type",
        "JavaThread._lock_stack",
        "JavaThread._monitor_owner_id",
        "ObjectSynchronizer._in_use_list",
        "ConstantPoolCache._resolved_field_entries",
        "ConstantPoolCache._resolved_method_entries",
        "nmethod._immutable_data",
        "nmethod._immutable_data_size",
        "nmethod._mutable_data",
        "ZVirtualMemory._size",
    ),
    26: ("nmethod._deopt_handler_entry_offset",),
}
FIRST_RELEASE = {name: release for release, names in EXPORTED_SINCE.items() for name in names}


class VmStructs(VmStructsTypes):
    def has(self, name: str, field: str | None = None) -> bool:
        """Return whether this release has a type or a field. Raise MissingLayout if only its description is missing."""
        if super().has(name, field):
            return True
        entry = name if field is None else f"{name}.{field}"
        if entry in FIRST_RELEASE and self.release >= FIRST_RELEASE[entry]:
            raise MissingLayout(f"{self.source} has no {'type' if field is None else 'field'} {entry}")
        return False

    @cached_property
    def release(self) -> int:
        """Return 8, 11, 17, ... It is only for a change of format that left no trace in vmStructs."""
        version = self.view("Abstract_VM_Version")
        if self.has("Flag") and not version.has("_vm_security_version"):
            return 8  # HotSpot then had version numbers of its own.
        text = "" if version.has("_vm_major_version") else version.text("_s_vm_release") or ""
        major = re.match(r"\d{1,3}", text)
        return int(major[0]) if major else version["_vm_major_version"]

    @property
    def has_value_classes(self) -> bool:
        """Return whether the VM supports value classes. They change its formats even if the program uses none."""
        return self.release >= 28

    def stream(self, address: int) -> CompressedStream:
        return CompressedStream(self.memory, address, excludes_zero=self.release >= 20)

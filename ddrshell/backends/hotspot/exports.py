"""Tells a field that a release never had from one that a dump should describe and does not.

The backend picks a layout by asking whether a field exists. If a new release drops such a field, its absence must not
pass for a sign of an old release: that would give a wrong answer, such as "no virtual threads", or blame a field that
went years ago.
"""

from ddrshell.backends.hotspot.release import feature_release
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


class HotSpotTypes(VmStructsTypes):
    def has(self, name: str, field: str | None = None) -> bool:
        """Return whether this release has a type or a field. Raise MissingLayout if only its description is missing."""
        if super().has(name, field):
            return True
        entry = name if field is None else f"{name}.{field}"
        if entry in FIRST_RELEASE and feature_release(self) >= FIRST_RELEASE[entry]:
            raise MissingLayout(f"{self.source} has no {'type' if field is None else 'field'} {entry}")
        return False

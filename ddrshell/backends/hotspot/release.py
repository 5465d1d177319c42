"""The JDK's release, for the few changes of format that left no trace in vmStructs."""

from ddrshell.layout.types import Types


def feature_release(types: Types) -> int:
    """8, 11, 17, ... Only for a change of format that left no trace in vmStructs."""
    version = types.view("Abstract_VM_Version")
    # Up to JDK 8, HotSpot had version numbers of its own.
    return version["_vm_major_version"] if version.has("_vm_security_version") else 8


def streams_exclude_zero(types: Types) -> bool:
    """Whether compressed integers are written without zero bytes."""
    return feature_release(types) >= 20

"""The JDK's release, for the few changes of format that left no trace in vmStructs."""

import re
from weakref import WeakKeyDictionary

from ddrshell.layout.types import Types

_RELEASES: WeakKeyDictionary[Types, int] = WeakKeyDictionary()  # It is asked for with each class and each stream.


def feature_release(types: Types) -> int:
    """Return 8, 11, 17, ... It is only for a change of format that left no trace in vmStructs."""
    release = _RELEASES.get(types)
    if release is None:
        release = _RELEASES[types] = _read_release(types)
    return release


def _read_release(types: Types) -> int:
    version = types.view("Abstract_VM_Version")
    if types.has("Flag") and not version.has("_vm_security_version"):
        return 8  # HotSpot then had version numbers of its own.
    if not version.has("_vm_major_version") and (number := re.match(r"\d{1,3}", version.text("_s_vm_release") or "")):
        return int(number[0])
    return version["_vm_major_version"]


def has_value_classes(types: Types) -> bool:
    """Return whether the VM supports value classes. They change its formats even if the program uses none."""
    return feature_release(types) >= 28

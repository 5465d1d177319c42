"""Where the instances of many classes have their references, from the maps that the collectors use.

Source: start_of_nonstatic_oop_maps and OopMapBlock in oops/instanceKlass.hpp, JDK 8 to 25. The blocks follow the
class's two method tables, and each has an offset and a count. Check: the fields of some of the classes agree.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.bulk import BulkReader, slots_from
from ddrshell.model.classes import JavaClass
from ddrshell.model.heap_shape import ReferenceOffsets
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD

INT = 4
CHECKED = 16  # classes whose maps are compared with their fields
KLASS = "InstanceKlass"


def reference_offsets(
    types: VmStructs, objects: HotSpotObjects, bulk: BulkReader, classes: Sequence[JavaClass]
) -> ReferenceOffsets:
    """Return where each class's instances have their references, or raise if a sample of the fields disagrees."""
    size = objects.reference_size
    addresses = np.array([each.address for each in classes], np.int64)
    member = partial(bulk.members, types, KLASS)
    # The maps of Reference and its subclasses leave out the referent.
    is_done = (member("_layout_helper", addresses) > 0) & [each.name != "java.lang.ref.Reference" for each in classes]
    is_done[is_done] = member("_reference_type", addresses[is_done]) == 0
    addresses = addresses[is_done]
    method_tables = member("_vtable_len", addresses) + member("_itable_len", addresses)
    maps = addresses + types.size(KLASS) + method_tables * WORD
    owners, blocks = slots_from(maps, member("_nonstatic_oop_map_size", addresses), 2 * INT)
    in_block, offsets = slots_from(bulk.words(blocks, INT), bulk.words(blocks + INT, INT), size)
    holders = np.flatnonzero(is_done)[owners[in_block]]
    with_any = np.unique(holders)
    for position in with_any[:: len(with_any) // CHECKED + 1].tolist():
        java_class = classes[position]
        declared = [field.offset for field in java_class.instance_fields if field.is_reference]
        if sorted(declared) != sorted(offsets[holders == position].tolist()):
            raise Damaged(f"the map and the fields of {java_class.name} disagree", java_class.address)
    return ReferenceOffsets(is_done, holders, offsets)

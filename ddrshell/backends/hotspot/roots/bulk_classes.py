"""What the Class objects of many classes keep alive. It must agree with `References`, which reads one.

Source: start_of_static_fields in oops/instanceMirrorKlass.hpp, JDK 8 to 25: a Class object's own fields are followed
by the static references of its class.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ddrshell.backends.hotspot.classes.klass import HotSpotClass
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.model.bulk import Array, BulkReader, slots_from
from ddrshell.model.classes import JavaClass
from ddrshell.model.fast_path import NoFastPath
from ddrshell.model.roots import BulkReferences, VmReference
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD

INT = 4
KLASS = "InstanceKlass"
Handles = Mapping[int, Sequence[VmReference]]  # what the loaders' data holds for each Class object


class BulkClasses:
    """Making it also gives each class its Class object, which is many times slower to read one by one."""

    def __init__(self, objects: HotSpotObjects, bulk: BulkReader, classes: Sequence[HotSpotClass]) -> None:
        self._types, self.problems = objects.classes.types, objects.classes.problems
        if objects.collector.is_unsettled or not classes:
            raise NoFastPath("no class is listed, or a compaction is moving their Class objects")
        self._objects, self._bulk = objects, bulk
        self._classes = sorted(classes, key=lambda each: each.address)
        self._addresses = np.array([each.address for each in self._classes], np.int64)
        field = self._types.field(KLASS, "_java_mirror")
        words = self._bulk.words(self._addresses + field.offset, WORD)
        self._mirrors = self._resolved(self._followed(words, 0) if "Handle" in field.type else words)
        for java_class, mirror in zip(self._classes, self._mirrors.view(np.uint64).tolist(), strict=True):
            java_class.mirror = mirror

    def constants(self, way: Sequence[int]) -> dict[HotSpotClass, int]:
        """Return the object in the handle that these offsets lead to, for each class that has one."""
        pointers = self._addresses * np.array([not each.is_array for each in self._classes])
        for offset in (*way, 0):
            pointers = self._followed(pointers, offset)
        objects = self._resolved(pointers).view(np.uint64)
        return {self._classes[position]: objects.item(position) for position in np.flatnonzero(objects).tolist()}

    def held_by(
        self, addresses: Sequence[int], is_permanent: Callable[[JavaClass], bool], handles: Handles
    ) -> BulkReferences:
        """Return what Class objects keep alive. Those of arrays, primitives and classes never loaded are not done."""
        view, mirrors = self._types.view("java_lang_Class"), np.array(addresses, np.int64)
        places, is_known = self._places_of(self._bulk.words(mirrors + view["_klass_offset"], WORD))
        is_done = is_known & (self._mirrors[places] == mirrors)
        is_done &= self._member("_layout_helper", self._addresses[places]) > 0
        mirrors, places = mirrors[is_done], places[is_done]
        classes = [self._classes[place] for place in places.tolist()]
        unloadable = np.flatnonzero([not is_permanent(each) for each in classes])
        loaders = [classes[position].loader for position in unloadable.tolist()]
        subtypes, supertypes = self._supertypes(self._addresses[places[unloadable]])
        handled = [(at, one.object) for at, mirror in enumerate(mirrors.tolist()) for one in handles.get(mirror, ())]
        parts = [
            self._statics(mirrors),
            (unloadable, np.array(loaders, np.uint64).view(np.int64)),
            (unloadable[subtypes], supertypes),
            tuple(np.array(handled, np.uint64).view(np.int64).reshape(-1, 2).T),
        ]
        holders, objects = map(np.concatenate, zip(*parts, strict=True))
        holders, objects = np.flatnonzero(is_done)[holders[objects != 0]], objects[objects != 0]
        return BulkReferences(is_done, holders, objects, np.ones(len(objects), np.bool_))

    def _statics(self, mirrors: Array) -> tuple[Array, Array]:
        view, bulk, size = self._types.view("java_lang_Class"), self._bulk, self._objects.reference_size
        start = len(mirrors) and (self._objects.class_of(mirrors.item(0)).instance_size or 0)
        counts = bulk.words(mirrors + view["_static_oop_field_count_offset"], INT)
        if (start + counts * size > bulk.words(mirrors + view["_oop_size_offset"], INT) * WORD).any():
            raise Damaged("a Class object has no room for its static references")
        holders, slots = slots_from(mirrors + start, counts, size)
        return holders, bulk.references(slots)

    def _supertypes(self, addresses: Array) -> tuple[Array, Array]:
        """Return the position of each subtype, and the Class object of its superclass or of an interface."""
        types, bulk = self._types, self._bulk
        parents, arrays = self._member("_super", addresses), self._member("_local_interfaces", addresses)
        lengths = bulk.words(arrays + types.offset("Array<int>", "_length"), INT)
        implementers, slots = slots_from(arrays + types.offset("Array<Method*>", "_data"), lengths, WORD)
        places, is_known = self._places_of(np.concatenate([parents[parents != 0], bulk.words(slots, WORD)]))
        if not is_known.all():
            raise NoFastPath("a supertype is not among the loaded classes")
        return np.concatenate([np.flatnonzero(parents), implementers]), self._mirrors[places]

    def _places_of(self, addresses: Array) -> tuple[Array, Array]:
        """Return where each address is among the classes, and whether it is among them."""
        places = np.minimum(self._addresses.searchsorted(addresses), len(self._addresses) - 1)
        return places, self._addresses[places] == addresses

    def _member(self, name: str, addresses: Array) -> Array:
        return self._bulk.members(self._types, KLASS, name, addresses)

    def _followed(self, pointers: Array, offset: int) -> Array:
        """Return the word at an offset from each pointer. A null pointer gives null."""
        words = np.zeros_like(pointers)
        words[pointers != 0] = self._bulk.words(pointers[pointers != 0] + offset, WORD)
        return words

    def _resolved(self, words: Array) -> Array:
        if self._bulk.is_plain:
            return words
        with self.problems.held_back() as met:
            objects = list(map(self._objects.from_word, words.view(np.uint64).tolist()))
        if met:
            raise NoFastPath("resolving a handle met a problem")
        return np.array(objects, np.uint64).view(np.int64)

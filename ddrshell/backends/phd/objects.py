"""Single objects of a PHD file: each has a class, a size, perhaps a length and a hash, and no values."""

from collections.abc import Iterator

from ddrshell.backends.phd.classes import PhdClasses
from ddrshell.backends.phd.file import PhdFile
from ddrshell.backends.phd.heap_shape import PhdHeap
from ddrshell.backends.phd.kernels import SIZE_SHIFT
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import Objects, Slot
from ddrshell.model.services import Provider, Service
from ddrshell.plumbing.errors import Damaged, Unsupported


class PhdObjects(Objects):
    def __init__(self, vm: Provider, file: PhdFile, classes: PhdClasses, heap: PhdHeap) -> None:
        self._vm, self._file, self._classes, self._heap = vm, file, classes, heap
        self.memory, self.reference_size = file.memory, file.header.word

    @property
    def classes(self) -> PhdClasses:
        return self._classes

    def class_of(self, address: int) -> JavaClass:
        return self._classes.by_row[self._heap.rows.item(self._node(address))]

    def size_of(self, address: int) -> int:
        return int(self._heap.sizes[self._node(address)]) << SIZE_SHIFT

    def length_of(self, address: int) -> int:
        return int(self._heap.lengths[self._node(address)])

    def identity_hash(self, address: int) -> int | None:
        if not self._file.header.is_j9:
            raise Unsupported("a PHD file of IBM Java 1.4.2 does not say which objects have an identity hash")
        return int(self._heap.hashes[self._node(address)]) or None

    def mirrored_class(self, address: int) -> JavaClass | None:
        return self._classes.by_address.get(address)

    def interpretations(self, word: int) -> Iterator[int]:
        yield word

    def element_runs(self, address: int, start: int, count: int) -> Iterator[tuple[int, int]]:
        raise self._vm.unsupported(Service.FIELDS)

    def reference_at(self, slot: Slot) -> int:
        raise self._vm.unsupported(Service.FIELDS)

    def stored_form(self, slot: Slot, address: int) -> int:
        raise self._vm.unsupported(Service.FIELDS)

    def _node(self, address: int) -> int:
        node = self._heap.node_from(address)
        if node is None or self._heap.addresses.item(node) != address:
            lost = f"; {self._file.catalogue.losses[0]}" if self._file.catalogue.losses else ""
            raise Damaged(f"the file has no object at {address:#x}{lost}", address)
        return node

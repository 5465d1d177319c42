"""Names the field that holds each of many objects: the last on its root path that is no part of a container."""

import re
from functools import cache

import numpy as np

from ddrshell.analysis.heap import roots
from ddrshell.analysis.heap.description import reference_fields
from ddrshell.analysis.heap.fields import references_at
from ddrshell.analysis.heap.kernels.wasting import climb
from ddrshell.analysis.heap.reach import Reach
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.javalib.collections import is_collection, standard_class
from ddrshell.javalib.library_classes import CONTAINERS, lasting_name
from ddrshell.javalib.library_names import library_name
from ddrshell.javalib.readable.forms import readable
from ddrshell.model.classes import JavaClass, JavaField
from ddrshell.model.services import Service

THE_JVM, A_THREAD, A_ROOT = range(3)
# The first is for constants and the like, which no program can mend.
UNNAMED = ("(the JVM)", "(a thread's stack)", "(a JNI handle or other root)")
# The JVM fills these. In some releases, `componentType` has the lock of a class that is not yet initialized.
JVM_FIELDS = {"java.lang.Class.componentType", "java.lang.Throwable.backtrace", "java.lang.Throwable.walkback"}
NO_FIELD = -1
MAX_CONTAINERS = 8  # that are the program's subclasses, one inside the other
JDK_CONTAINERS = re.compile(
    r"java\.util\.(concurrent\.)?\w*(Map|Set|List|Queue|Deque|Collections?|Vector|Hashtable|Properties)(\$|$)"
    r"|java\.util\.(concurrent\.atomic\.|Optional$|KeyValueHolder$|Arrays\$)"
    r"|java\.lang\.(ref\.|String$|\w*StringBu\w+$|ThreadLocal\$)"
    r"|java\.(math\.|nio\.\w*Buffer|io\.(Buffered|ByteArray|CharArray))"
)
OTHER_CONTAINERS = (*CONTAINERS, "groovy.lang.Tuple", "io.netty.util.collection.")
VAR = "clojure.lang.Var"


def is_container(owner: JavaClass) -> bool:
    """Return whether the fields that this class declares only store what is put into it."""
    name = library_name(owner.name) or owner.name
    if JDK_CONTAINERS.match(name) or (name.startswith(OTHER_CONTAINERS) and name != VAR):
        return True
    # An HPROF file has no interfaces, and the answer is to be the same on every kind of dump.
    is_abstract = any(map(owner.extends, ("java.util.AbstractCollection", "java.util.AbstractMap")))
    return is_abstract and is_collection(owner) and standard_class(owner) in (None, owner)


class Holders:
    """Gives each holder a number, which is its place in `names`."""

    def __init__(self, reach: Reach) -> None:
        self._reach, self._index, self._vm = reach, reach.index, reach.index.layout.vm
        self.names = list(UNNAMED)
        self._numbers = {name: number for number, name in enumerate(UNNAMED)}
        self._is_container = cache(is_container)
        self._is_passed = self._index.layout.by_class(self._only_contains, np.bool_)
        self._tops = scratch.zeros(self._index.count, np.int32)
        self._by_node = scratch.zeros(self._index.count, np.int32)  # a holder's number plus 1, once it is known
        self._statics = cache(self._static_holders)

    def ranks(self) -> Array:
        """Return each holder's place in the order of their names, with the JVM first."""
        order = sorted(range(len(self.names)), key=lambda number: (number != THE_JVM, self.names[number]))
        return np.argsort(order)

    def of(self, nodes: Array, depth: int = 0) -> Array:
        """Return the holder of each of these live nodes."""
        tops = nodes.astype(np.int32)
        climb(tops, self._reach.parents, self._index.rows, self._is_passed, self._tops)
        new = np.sort(tops.compress(self._by_node[tops] == 0))
        if len(new):
            new = new.compress(np.diff(new, prepend=-1) != 0)
            self._by_node[new] = self._directly(new, depth) + 1
        numbers: Array = self._by_node[tops] - 1
        return numbers

    def number(self, name: str) -> int:
        if name not in self._numbers:
            self._numbers[name] = len(self.names)
            self.names.append(name)
        return self._numbers[name]

    def _of_field(self, field: JavaField) -> int:
        name = f"{lasting_name(field.declared_in.name)}.{field.name}"
        is_made_up = field.name.startswith("<") or (field.is_static and field.name == "init_lock")  # by HPROF's writer
        return THE_JVM if field.hidden or is_made_up or name in JVM_FIELDS else self.number(name)

    def _only_contains(self, java_class: JavaClass) -> bool:
        if java_class.is_array or not self._vm.has(Service.FIELDS):
            return java_class.is_array or self._is_container(java_class)
        fields = (field for field in java_class.instance_fields if field.is_reference)
        is_inner = [self._is_container(field.declared_in) for field in fields]
        return bool(is_inner) and all(is_inner)

    def _directly(self, nodes: Array, depth: int) -> Array:
        """Return the holders of nodes whose parents are no mere containers."""
        parents, numbers = self._reach.parents[nodes], np.full(len(nodes), A_ROOT)
        table, held = self._reach.graph.roots, np.flatnonzero(parents >= 0)
        on_stacks = table.targets[(table.sources >= 0) & (table.sources != roots.VM)]
        at_roots = np.flatnonzero(parents < 0)
        numbers[at_roots[np.isin(nodes[at_roots], on_stacks)]] = A_THREAD
        nodes, parents = nodes[held], parents[held]
        named, is_inherited = self._fields(parents, nodes)
        classes = self._index.layout.classes
        is_special = self._index.layout.by_class(lambda each: each.name in ("java.lang.Class", VAR), np.bool_)
        rows = self._index.rows[parents]
        for at in np.flatnonzero(is_special[rows]).tolist():
            with self._vm.problems.guard(f"the object at {self._index.address(parents[at]):#x}"):
                named[at] = self._special(int(parents[at]), int(nodes[at]), int(named[at]))
        unnamed = np.flatnonzero(named == NO_FIELD)
        present, places = np.unique(rows[unnamed], return_inverse=True)
        of_classes = [self.number(lasting_name(classes[row].name)) for row in present.tolist()]
        named[unnamed] = np.array(of_classes, int)[places]
        if depth < MAX_CONTAINERS and is_inherited.any():
            named[is_inherited] = self.of(parents[is_inherited], depth + 1)
        numbers[held] = named
        return numbers

    def _fields(self, parents: Array, nodes: Array) -> tuple[Array, Array]:
        """Return the first field of each parent that has its node, or NO_FIELD; and whether that is a container's."""
        index, rows = self._index, self._index.rows[parents]
        firsts, counts = np.zeros((2, len(index.layout.classes) + 1), np.int64)
        described = [(0, NO_FIELD, False)]  # of each field: its offset, its number, and whether it is a container's
        for row in np.flatnonzero(np.bincount(rows)).tolist() if self._vm.has(Service.FIELDS) else ():
            with self._vm.problems.guard(f"the class {index.layout.classes[row].name}"):
                own = [
                    (field.offset, self._of_field(field), self._is_container(field.declared_in))
                    for field in reference_fields(index.layout.classes[row])
                ]
                firsts[row], counts[row] = len(described), len(own)
                described += own
        offsets, numbers, is_inner = np.array(described, np.int64).T
        matches, left, step = np.zeros(len(nodes), np.int64), np.flatnonzero(counts[rows]), 0
        while len(left):
            fields = firsts[rows[left]] + step
            _, read, targets = references_at(index, index.addresses[parents[left]] + offsets[fields])
            hits = read[targets == nodes[left[read]]]
            matches[left[hits]], step = fields[hits], step + 1
            left = left[(matches[left] == 0) & (counts[rows[left]] > step)]
        return numbers[matches], is_inner[matches] != 0

    def _special(self, parent: int, node: int, field: int) -> int:
        """Return the holder of what a class or a Clojure var refers to, given the instance field that has it."""
        obj = self._index.object(parent)
        if obj.class_name == VAR:
            return self.number(readable(obj) or VAR) if self._vm.has(Service.FIELDS) else field
        if (mirrored := obj.mirrored_class) is None:
            return field
        if not self._vm.has(Service.FIELDS):
            return self.number(lasting_name(mirrored.name))
        return self._statics(mirrored).get(self._index.address(node), THE_JVM if field == NO_FIELD else field)

    def _static_holders(self, java_class: JavaClass) -> dict[int, int]:
        """Return the first static field that has each object, by the object's address."""
        objects = self._vm.objects
        fields = (field for field in reversed(java_class.static_fields) if field.is_reference)
        return {objects.reference_at(objects.static_slot(field)): self._of_field(field) for field in fields}

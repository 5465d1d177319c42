"""`session.heap`: the questions that take a walk of the whole heap.

Each stage is built on first use and kept. Modules are imported where they are needed, as numpy is slow to load.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from ddrshell.analysis.heap.object_sets import Lazy, ObjectSet
from ddrshell.analysis.heap.strength import Strength
from ddrshell.analysis.heap.totals import Group, Grouping, Total
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.roots import RootGroup
from ddrshell.model.vm import Vm

if TYPE_CHECKING:
    from ddrshell.analysis.heap import stages
    from ddrshell.analysis.heap.hprof.writer import Written
    from ddrshell.analysis.heap.integrity import HeapCheck
    from ddrshell.analysis.heap.object_check import CheckedPart
    from ddrshell.analysis.heap.object_slots import Referring
    from ddrshell.analysis.heap.places import Place
    from ddrshell.analysis.heap.sharing import Sharing
    from ddrshell.compiled.arrays import Array
    from ddrshell.model.heap_shape import Space


class Reference(NamedTuple):
    holder: JavaObject
    via: str  # ".next", "[3]", "static cache", ...
    strength: Strength
    target: JavaObject


class RootPath(NamedTuple):
    root: RootGroup  # why `first` is a root
    first: JavaObject
    references: Sequence[Reference]  # from `first` down


class MergedPath(NamedTuple):
    example: RootPath
    targets: ObjectSet


class Unloading(NamedTuple):
    pins: Sequence[MergedPath]
    freed: Total


class Duplicate(NamedTuple):
    example: JavaObject
    copies: int
    wasted: int  # bytes


class Duplicates(NamedTuple):
    texts: Sequence[Duplicate]  # the most wasteful first
    wasted: int


class Strings(NamedTuple):
    matches: ObjectSet
    searched: int
    unreadable: int
    duplicates: Callable[[], Duplicates]  # among the matches


class Heap:
    def __init__(self, vm: Vm, staged: Callable[[], "stages.Heap"]) -> None:
        self._vm, self._staged = vm, staged

    @cached_property
    def _heap(self) -> "stages.Heap":
        return self._staged()

    def spaces(self) -> Sequence["Space"]:
        """The heap's spaces, regions or pages. This takes no walk."""
        if not self._vm.heap_shape.has_spaces:
            raise self._vm.lacks("how the heap is divided ('!histogram' has its total)")
        return self._vm.heap_shape.spaces()

    def capacity(self) -> int | None:
        """The most that it may grow to, in bytes."""
        return self._vm.heap_shape.capacity()

    def hidden_garbage(self) -> str | None:
        """Why only reachable objects are known; None if garbage is too."""
        return self._heap.unwalkable()

    def coverage(self, live: bool = False) -> str:
        """A sentence on which objects a count includes."""
        from ddrshell.analysis.heap.histogram import coverage

        return coverage(self._heap, live)

    def histogram(self, live: bool = False, by: Grouping = "class") -> dict[Group, Total]:
        """The largest first."""
        from ddrshell.analysis.heap.histogram import histogram

        return histogram(self._heap, live, by)

    def totals(self) -> dict[Strength, Total]:
        return {level: Total(*total) for level, total in self._heap.reach().totals().items()}

    def only_kept(self, strength: Strength) -> dict[Group, Total]:
        """A histogram of the objects that are reachable with just this strength."""
        from ddrshell.analysis.heap.histogram import grouped

        return grouped(self._heap, self._heap.index().counts(self._heap.reach().levels == strength))

    def instances(
        self,
        java_class: JavaClass | Sequence[JavaClass],
        *,
        exact: bool = False,
        live: bool = False,
        where: Sequence[str] = (),
    ) -> ObjectSet:
        """Of the class and its subtypes. `where` has conditions as `!instances` takes them."""
        from ddrshell.analysis.expressions.parser import parse_comparison
        from ddrshell.analysis.heap.instances import Selection

        conditions = {source: parse_comparison(source) for source in where}
        classes = [java_class] if isinstance(java_class, JavaClass) else java_class
        selection = Selection(self._heap.index(), classes, exact, conditions)
        found = self._set(selection.passing(self._only_live(selection.of_class(), live)))
        found.remarks = selection.remarks()
        return found

    def strings(self, pattern: str | None = None, live: bool = False) -> Strings:
        """`pattern` is a part of the text in any case, or with `*` the whole."""
        from ddrshell.analysis.heap.duplicates import StringSearch
        from ddrshell.analysis.heap.strings import Pattern, is_string

        index = self._heap.index()
        nodes = self._only_live(index.instances(is_string), live)
        search = StringSearch(index, nodes, Pattern.like(pattern) if pattern else None)

        def duplicates() -> Duplicates:
            examples, copies, wasted = search.duplicates()
            texts = Lazy(
                range(len(examples)), lambda at: Duplicate(index.object(examples[at]), int(copies[at]), int(wasted[at]))
            )
            return Duplicates(texts, int(wasted.sum()))

        return Strings(self._set(search.nodes), len(nodes), search.unreadable, duplicates)

    def strength(self, found: JavaObject) -> Strength:
        """How strongly the object is reachable."""
        node = self._heap.node_of(found)
        return self._heap.reach().strength(node)

    def referrers(self, found: JavaObject, live: bool = False) -> Sequence[Reference]:
        """The live ones first. Roots are in `roots_of`."""
        from ddrshell.analysis.heap.edges import referrers

        node = self._heap.node_of(found)
        holders, weak = referrers(self._heap.reach(), node, live)
        return Lazy(range(len(holders)), lambda at: self._reference(int(holders[at]), node, bool(weak[at])))

    def root_path(self, found: JavaObject) -> RootPath | None:
        """Return the strongest path from the most lasting kind of root, and of those the shortest; None for garbage."""
        node = self._heap.node_of(found)
        path = self._heap.reach().path(node)
        return self._root_path(path) if path else None

    def merged_paths(self, objects: ObjectSet) -> list[MergedPath]:
        """The root paths of many objects, one for each shape that they have; the commonest first."""
        from ddrshell.analysis.heap.paths import to_objects

        found = to_objects(self._heap.reach(), self._own(objects)._nodes)
        return [MergedPath(self._root_path(example), self._set(targets)) for example, targets in found]

    def unloading(self, loaders: Iterable[JavaObject]) -> Unloading:
        """What keeps these class loaders, their classes and those classes' instances; and what would go with them."""
        from ddrshell.analysis.heap.paths import WithoutLoaders

        without = WithoutLoaders(self._heap.reach(), {loader.address for loader in loaders})
        pins = [MergedPath(self._root_path(example), self._set(targets)) for example, targets in without.pins()]
        return Unloading(pins, self._set(without.freed()).total)

    def select(self, objects: Iterable[JavaObject]) -> ObjectSet:
        """Those of them that are strongly reachable."""
        nodes = self._heap.index().nodes_at([found.address for found in objects])
        return self._set(self._only_live(nodes[nodes >= 0], True))

    def roots(self) -> list[tuple[RootGroup, ObjectSet]]:
        graph = self._heap.reach().graph
        groups = [*self._heap.roots(), *graph.inferred_groups()]
        found = ((group, graph.index.nodes_at(group.objects)) for group in groups)
        return [(group, self._set(nodes[nodes >= 0])) for group, nodes in found if nodes.max() >= 0]

    def roots_of(self, found: JavaObject) -> list[RootGroup]:
        node = self._heap.node_of(found)
        return list(self._heap.reach().graph.groups_with(node))

    def unseen_roots(self) -> Sequence[str]:
        """The kinds of root that this VM's dumps do not show."""
        return self._vm.roots.gaps()

    def unrooted(self, least: int) -> list[tuple[ObjectSet, int]]:
        """Return the objects that no root reaches and that others hang from, by class, with all those objects' bytes.

        Only classes with at least this many bytes are listed, and none unless the dump's format omits roots.
        """
        from ddrshell.analysis.heap.unrooted import largest_unrooted

        if not self._vm.roots.are_incomplete:
            return []
        return [(self._set(nodes), size) for nodes, size in largest_unrooted(self._heap.reach(), least)]

    def retained(self, objects: JavaObject | ObjectSet | None = None) -> Total:
        """What would be freed with an object; for a set, the sum of that; with none, all that is live."""
        nodes = None if objects is None else self._nodes(objects)
        return self._heap.dominators().total(nodes)

    def retained_classes(self, objects: JavaObject | ObjectSet) -> dict[Group, Total]:
        """A histogram of what they retain."""
        from ddrshell.analysis.heap.histogram import grouped

        nodes, tree, index = self._nodes(objects), self._heap.dominators(), self._heap.index()
        return grouped(self._heap, tree.counts(nodes, index.rows, index.sizes))

    def dominator(self, found: JavaObject) -> JavaObject | None:
        """The nearest object that every strong path to it passes through."""
        node = self._heap.dominators().dominator(self._heap.node_of(found))
        return self._heap.index().object(node) if node >= 0 else None

    def dominated(self, found: JavaObject | None = None) -> ObjectSet:
        """The object's children in the dominator tree, or else the top of the tree; the largest first."""
        from ddrshell.analysis.heap.dominators import TOP

        node = TOP if found is None else self._heap.node_of(found)
        return self._set(self._heap.dominators().children(node))

    def suspects(self, least: int) -> list[ObjectSet]:
        """Each is one object, or several of one class, that retains at least this many bytes; the largest first."""
        from ddrshell.analysis.heap.suspects import suspects

        tree = self._heap.dominators()
        return [self._set(found.nodes) for found in suspects(self._heap.reach(), tree, least)]

    def accumulation_point(self, found: JavaObject) -> JavaObject:
        """Where what it retains spreads out over many objects."""
        from ddrshell.analysis.heap.suspects import accumulation_point

        index = self._heap.index()
        return index.object(accumulation_point(index, self._heap.dominators(), self._heap.node_of(found)))

    def sharing(self, found: JavaObject) -> "Sharing":
        """Which threads' frames reach it, and whether a global root does."""
        from ddrshell.analysis.heap.sharing import sharing

        return sharing(self._heap.reach(), self._heap.node_of(found))

    def place_of(self, address: int) -> "Place | None":
        """The object, and the field or element of it, that an address lies in."""
        from ddrshell.analysis.heap.places import place_of

        return place_of(self._heap, address)

    def slots_referring(self, holder: JavaObject, target: JavaObject) -> "Referring":
        """The holder's fields or elements that refer to the target. This takes no walk."""
        from ddrshell.analysis.heap.object_slots import referring_slots

        return referring_slots(self._heap, holder, target.address)

    def check(self) -> "HeapCheck":
        from ddrshell.analysis.heap.integrity import check_heap

        return check_heap(self._heap)

    def check_object(self, found: JavaObject) -> Iterator["CheckedPart"]:
        """Holds its header, class, size, references and lock against each other. This takes no walk."""
        from ddrshell.analysis.heap.object_check import check_object

        return check_object(self._heap, found)

    def write_hprof(self, file: BinaryIO, name: Path, live: bool = False) -> "Written":
        """Compressed, if the name ends in .gz."""
        from ddrshell.analysis.heap.hprof.writer import write_hprof

        return write_hprof(self._heap, file, name, live)

    def _root_path(self, path: Sequence[int]) -> RootPath:
        first = self._heap.index().object(path[0])
        root = self._heap.reach().graph.best_group(path[0])
        return RootPath(root, first, Lazy(range(1, len(path)), lambda at: self._reference(path[at - 1], path[at])))

    def _set(self, nodes: "Array") -> ObjectSet:
        return ObjectSet(self._heap.index(), nodes)

    def _nodes(self, objects: JavaObject | ObjectSet) -> "Array | slice":
        if isinstance(objects, ObjectSet):
            return self._own(objects)._nodes
        node = self._heap.node_of(objects)
        return slice(node, node + 1)

    def _own(self, objects: ObjectSet) -> ObjectSet:
        for found in objects[:1]:
            found.require_of(self._vm.objects)
        return objects

    def _only_live(self, nodes: "Array", live: bool) -> "Array":
        return nodes[self._heap.reach().live(nodes)] if live else nodes

    def _reference(self, holder: int, target: int, weak: bool | None = None) -> Reference:
        from ddrshell.analysis.heap.edges import edge_label

        reach = self._heap.reach()
        return Reference(
            reach.index.object(holder), *edge_label(reach, holder, target, weak), reach.index.object(target)
        )

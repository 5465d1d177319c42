"""`session.heap`: the questions that take a walk of the whole heap.

Each stage is built on first use and kept. Modules are imported where they are needed, as numpy is slow to load.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from ddrshell.analysis.heap.object_sets import LazySequence, ObjectSet
from ddrshell.analysis.heap.strength import Strength
from ddrshell.analysis.heap.totals import Group, Grouping, Total
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.roots import RootGroup
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import Unsupported

if TYPE_CHECKING:
    from ddrshell.analysis.heap import stages
    from ddrshell.analysis.heap.hprof.writer import Written
    from ddrshell.analysis.heap.integrity import HeapCheck
    from ddrshell.analysis.heap.object_check import CheckedPart
    from ddrshell.analysis.heap.object_slots import Referring
    from ddrshell.analysis.heap.places import ObjectPlace
    from ddrshell.analysis.heap.sharing import Sharing
    from ddrshell.analysis.heap.views import HeapViews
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
    """Internal, and may change: accumulation_point, capacity, check, check_object, coverage, hidden_garbage,
    only_kept, place_of, referents, retained_classes, roots, roots_of, select, sharing, slots_referring, spaces,
    strength, strings, suspects, totals, unloading, unrooted, unseen_roots, views, write_hprof.
    """

    def __init__(self, vm: Vm, staged: Callable[[], "stages.HeapStages"]) -> None:
        self._vm, self._staged = vm, staged

    @cached_property
    def _heap(self) -> "stages.HeapStages":
        return self._staged()

    @property
    def views(self) -> "HeapViews":
        """Return the answers on who is responsible for the memory."""
        from ddrshell.analysis.heap.views import views_of

        return views_of(self._heap)

    def spaces(self) -> Sequence["Space"]:
        """Return the heap's spaces, regions or pages. This takes no walk."""
        if reason := self._vm.missing(Service.HEAP_SPACES):
            raise Unsupported(f"{reason}; '!histogram' has the heap's total" if self._vm.has(Service.HEAP) else reason)
        return self._vm.heap_shape.spaces()

    def capacity(self) -> int | None:
        """Return the bytes that the heap may grow to."""
        return self._vm.heap_shape.capacity()

    def hidden_garbage(self) -> str | None:
        """Return why only reachable objects are known; None if garbage is too."""
        return self._heap.unwalkable()

    def coverage(self, live: bool = False) -> str:
        """Return a sentence on which objects a count includes."""
        from ddrshell.analysis.heap.histogram import coverage

        return coverage(self._heap, live)

    def histogram(self, live: bool = False, by: Grouping = "class") -> dict[Group, Total]:
        """Return the objects and bytes of each class, package, loader or jar, the largest first."""
        from ddrshell.analysis.heap.histogram import histogram

        return histogram(self._heap, live, by)

    def totals(self) -> dict[Strength, Total]:
        return self._heap.reach().totals()

    def only_kept(self, strength: Strength) -> dict[Group, Total]:
        """Return a histogram of the objects that are reachable with just this strength."""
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
        """Return the objects of a class and its subtypes. `where` has conditions as `!instances` takes them."""
        from ddrshell.analysis.expressions.parser import parse_comparison
        from ddrshell.analysis.heap.instances import Selection

        conditions = {source: parse_comparison(source) for source in where}
        classes = [java_class] if isinstance(java_class, JavaClass) else java_class
        selection = Selection(self._heap.index(), classes, exact, conditions)
        matches = self._set(selection.passing(self._only_live(selection.of_class(), live)))
        matches.remarks = selection.remarks()
        return matches

    def strings(self, pattern: str | None = None, live: bool = False) -> Strings:
        """Search the Strings. `pattern` is a part of the text in any case, or with `*` the whole."""
        from ddrshell.analysis.heap.duplicates import StringSearch
        from ddrshell.analysis.heap.strings import Pattern, is_string

        self._vm.require(Service.FIELDS)
        index = self._heap.index()
        nodes = self._only_live(index.instances(is_string), live)
        search = StringSearch(index, nodes, Pattern.like(pattern) if pattern else None)

        def duplicates() -> Duplicates:
            firsts, copies, wasted = search.duplicates()
            texts = LazySequence(
                range(len(firsts)), lambda at: Duplicate(index.object(firsts[at]), copies.item(at), wasted.item(at))
            )
            return Duplicates(texts, int(wasted.sum()))

        return Strings(self._set(search.nodes), len(nodes), search.unreadable, duplicates)

    def strength(self, obj: JavaObject) -> Strength:
        """Return how strongly the object is reachable."""
        node = self._heap.node_of(obj)
        return self._heap.reach().strength(node)

    def referrers(self, obj: JavaObject, live: bool = False) -> Sequence[Reference]:
        """Return the references to an object, those from live objects first. Roots are in `roots_of`."""
        node = self._heap.node_of(obj)
        holders, weak = self._heap.reach().referrers(node, live)
        return LazySequence(range(len(holders)), lambda at: self._reference(int(holders[at]), node, bool(weak[at])))

    def referents(self, obj: JavaObject) -> Sequence[Reference]:
        """Return the references from an object, one for each object that it keeps or weakly refers to."""
        node = self._heap.node_of(obj)
        targets, weak = self._heap.reach().referents(node)
        return LazySequence(range(len(targets)), lambda at: self._reference(node, int(targets[at]), bool(weak[at])))

    def root_path(self, obj: JavaObject) -> RootPath | None:
        """Return the strongest path from the most lasting kind of root, and of those the shortest; None for garbage."""
        node = self._heap.node_of(obj)
        path = self._heap.reach().path(node)
        return self._root_path(path) if path else None

    def merged_paths(self, objects: ObjectSet) -> list[MergedPath]:
        """Return the root paths of many objects, one for each shape that they have, the commonest first."""
        from ddrshell.analysis.heap.paths import to_objects

        return self._merged(to_objects(self._heap.reach(), self._nodes_of(objects)))

    def unloading(self, loaders: Iterable[JavaObject]) -> Unloading:
        """Return what keeps these loaders, their classes and those classes' instances; and what would go with them."""
        from ddrshell.analysis.heap.paths import WithoutLoaders

        without = WithoutLoaders(self._heap.reach(), {loader.address for loader in loaders})
        return Unloading(self._merged(without.pins()), self._set(without.freed()).total)

    def select(self, objects: Iterable[JavaObject]) -> ObjectSet:
        """Return those of the objects that are live."""
        nodes = self._heap.index().nodes_at([obj.address for obj in objects])
        return self._set(self._only_live(nodes[nodes >= 0], True))

    def roots(self) -> list[tuple[RootGroup, ObjectSet]]:
        graph = self._heap.reach().graph
        groups = [*self._heap.roots(), *graph.inferred_groups()]
        group_nodes = ((group, graph.index.nodes_at(group.objects)) for group in groups)
        return [(group, self._set(nodes[nodes >= 0])) for group, nodes in group_nodes if nodes.max() >= 0]

    def roots_of(self, obj: JavaObject) -> list[RootGroup]:
        node = self._heap.node_of(obj)
        return list(self._heap.reach().graph.groups_with(node))

    def unseen_roots(self) -> Sequence[str]:
        """Return the kinds of root that this VM's dumps do not show."""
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
        """Return what would be freed with an object; for a set, the sum of that; with none, all that is live."""
        nodes = None if objects is None else self._nodes(objects)
        return self._heap.dominators().total(nodes)

    def retained_classes(self, objects: JavaObject | ObjectSet) -> dict[Group, Total]:
        """Return a histogram of what the objects retain."""
        from ddrshell.analysis.heap.histogram import grouped

        nodes, tree, index = self._nodes(objects), self._heap.dominators(), self._heap.index()
        return grouped(self._heap, tree.counts(nodes, index.rows, index.sizes))

    def dominator(self, obj: JavaObject) -> JavaObject | None:
        """Return the nearest object that every strong path to this one passes through."""
        node = self._heap.dominators().dominator(self._heap.node_of(obj))
        return self._heap.index().object(node) if node >= 0 else None

    def dominated(self, obj: JavaObject | None = None) -> ObjectSet:
        """Return the object's children in the dominator tree, or else the top of the tree; the largest first."""
        from ddrshell.analysis.heap.dominators import TOP

        node = TOP if obj is None else self._heap.node_of(obj)
        return self._set(self._heap.dominators().children(node))

    def suspects(self, least: int) -> list[ObjectSet]:
        """Return each object, or several of one class, that retains at least this many bytes; the largest first."""
        from ddrshell.analysis.heap.suspects import suspects

        tree = self._heap.dominators()
        return [self._set(nodes) for nodes, _ in suspects(self._heap.reach(), tree, least)]

    def accumulation_point(self, obj: JavaObject) -> JavaObject:
        """Return the object at which what this one retains spreads out over many objects."""
        from ddrshell.analysis.heap.suspects import accumulation_point

        index = self._heap.index()
        return index.object(accumulation_point(index, self._heap.dominators(), self._heap.node_of(obj)))

    def sharing(self, obj: JavaObject) -> "Sharing":
        """Return which threads' frames reach the object, and whether a global root does."""
        from ddrshell.analysis.heap.sharing import sharing

        self._vm.require(Service.FRAME_SLOTS)
        return sharing(self._heap.reach(), self._heap.node_of(obj))

    def place_of(self, address: int) -> "ObjectPlace | None":
        """Return the object, and the field or element of it, that an address lies in."""
        from ddrshell.analysis.heap.places import place_of

        return place_of(self._heap, address)

    def slots_referring(self, holder: JavaObject, target: JavaObject) -> "Referring":
        """Return the holder's fields or elements that refer to the target. This takes no walk."""
        from ddrshell.analysis.heap.object_slots import referring_slots

        self._vm.require(Service.FIELDS)
        return referring_slots(self._heap, holder, target.address)

    def check(self) -> "HeapCheck":
        from ddrshell.analysis.heap.integrity import check_heap

        return check_heap(self._heap)

    def check_object(self, obj: JavaObject) -> Iterator["CheckedPart"]:
        """Check an object's header, class, size, references and lock against each other. This takes no walk."""
        from ddrshell.analysis.heap.object_check import check_object

        self._vm.require(Service.FIELDS)
        return check_object(self._heap, obj)

    def write_hprof(self, file: BinaryIO, name: Path, live: bool = False) -> "Written":
        """Write the heap as an HPROF file, compressed if the name ends in .gz."""
        from ddrshell.analysis.heap.hprof.writer import write_hprof

        self._vm.require(Service.FIELDS)
        return write_hprof(self._heap, file, name, live)

    def _root_path(self, path: Sequence[int]) -> RootPath:
        first = self._heap.index().object(path[0])
        root = self._heap.reach().graph.best_group(path[0])
        return RootPath(
            root, first, LazySequence(range(len(path) - 1), lambda at: self._reference(path[at], path[at + 1]))
        )

    def _merged(self, paths: Iterable[tuple[list[int], "Array"]]) -> list[MergedPath]:
        return [MergedPath(self._root_path(example), self._set(targets)) for example, targets in paths]

    def _set(self, nodes: "Array") -> ObjectSet:
        return ObjectSet(self._heap.index(), nodes)

    def _nodes(self, objects: JavaObject | ObjectSet) -> "Array | slice":
        if isinstance(objects, ObjectSet):
            return self._nodes_of(objects)
        node = self._heap.node_of(objects)
        return slice(node, node + 1)

    def _nodes_of(self, objects: ObjectSet) -> "Array":
        for obj in objects[:1]:
            obj.require_of(self._vm.objects)
        return objects._keys

    def _only_live(self, nodes: "Array", live: bool) -> "Array":
        return nodes[self._heap.reach().live(nodes)] if live else nodes

    def _reference(self, holder: int, target: int, weak: bool | None = None) -> Reference:
        reach = self._heap.reach()
        via, strength = reach.edge_label(holder, target, weak)
        return Reference(reach.index.object(holder), via, strength, reach.index.object(target))

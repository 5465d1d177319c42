"""A path from a root for each reference to an object."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ddrshell.analysis.heap.object_sets import LazySequence
from ddrshell.analysis.heap.queries import Heap, Reference, RootPath
from ddrshell.analysis.heap.strength import Strength
from ddrshell.model.objects import JavaObject
from ddrshell.model.roots import RootGroup

MAX_DETOUR_STEPS = 5_000  # references, for all referrers together


class RatedPath(NamedTuple):
    path: RootPath
    strength: Strength  # of its weakest link


class AllPaths:
    """No path passes through the target, so a referrer that only the target leads to has none.

    Where a referrer's own path does pass through it, a search goes backwards from the referrer for a way round.
    """

    def __init__(self, heap: Heap, target: JavaObject) -> None:
        self._heap, self._target = heap, target
        own = heap.root_path(target)
        self._depth = len(own.references) if own else 0
        self._steps_left = MAX_DETOUR_STEPS
        self._dead_ends = {True: {target}, False: {target}}  # by whether the search takes only strong references
        self.undecided = 0  # the referrers for which the search was given up

    def find(self, *, strong: bool, weak: bool) -> Iterator[RatedPath]:
        """Yield the paths that keep the object alive, those that do not, or both."""
        heap, target = self._heap, self._target
        for group in heap.roots_of(target):
            if weak if group.weak else strong:
                yield RatedPath(RootPath(group, target, ()), _strength_of(group))
        for reference in heap.referrers(target, live=not weak):
            if reference.holder == target or not (weak or reference.strength.is_live):
                continue
            rated = self._through(reference, only_strong=True)
            rated = rated or (self._through(reference, only_strong=False) if weak else None)
            if rated and (strong if rated.strength.is_live else weak):
                yield rated
            elif not rated and self._steps_left < 0 and heap.strength(reference.holder):
                self.undecided += 1

    def _through(self, last: Reference, only_strong: bool) -> RatedPath | None:
        """Return a path that ends with a reference, from the nearest holder that has a start of its own."""
        heap, dead_ends = self._heap, self._dead_ends[only_strong]
        onward, pending = {last.holder: last}, deque([last.holder])
        while pending:
            holder = pending.popleft()
            strength = heap.strength(holder)
            if holder in dead_ends or not (strength.is_live if only_strong else strength):
                continue
            if start := self._start(holder, strength, only_strong):
                rest = [onward[holder]]
                while rest[-1] is not last:
                    rest.append(onward[rest[-1].target])
                return _extended(start, rest)
            for reference in heap.referrers(holder, live=only_strong):
                self._steps_left -= 1
                if self._steps_left < 0:
                    return None
                if reference.holder not in onward and (reference.strength.is_live or not only_strong):
                    onward[reference.holder] = reference
                    pending.append(reference.holder)
        dead_ends.update(onward)
        return None

    def _start(self, holder: JavaObject, strength: Strength, only_strong: bool) -> RatedPath | None:
        """Return an object's own path, or a root that holds it, unless the target lies on the way."""
        path, depth = self._heap.root_path(holder), self._depth
        # The paths form a tree, so the target can only lie at its own depth.
        if path and len(path.references) < depth:
            return RatedPath(path, strength)
        if path and (path.references[depth - 1].target if depth else path.first) != self._target:
            return RatedPath(path, strength)
        groups = [group for group in self._heap.roots_of(holder) if not (only_strong and group.weak)]
        best = min(groups, key=_strength_of, default=None)
        return RatedPath(RootPath(best, holder, ()), _strength_of(best)) if best else None


def _strength_of(group: RootGroup) -> Strength:
    if group.weak:
        return Strength.WEAK
    return Strength.STRONG if group.exact else Strength.CONSERVATIVE


def _extended(start: RatedPath, rest: Sequence[Reference]) -> RatedPath:
    head, count = start.path.references, len(start.path.references)
    references = LazySequence(range(count + len(rest)), lambda at: head[at] if at < count else rest[at - count])
    strength = max(start.strength, *(reference.strength for reference in rest))
    return RatedPath(start.path._replace(references=references), strength)

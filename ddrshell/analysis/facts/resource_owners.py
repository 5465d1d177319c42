"""Reads the objects that own something outside the heap, garbage included: what it owns outlasts it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

from ddrshell.analysis.heap.queries import Heap
from ddrshell.analysis.heap.strength import Strength
from ddrshell.model.objects import JavaObject
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import Damaged

Resource = TypeVar("Resource")

MAX_OWNERS = 500_000  # of one class; each takes some tens of microseconds
KEPT = (Strength.STRONG, Strength.CONSERVATIVE, Strength.SOFT)


def owned(
    vm: Vm, heap: Heap, class_name: str, read: Callable[[JavaObject], Iterable[Resource]]
) -> Iterator[tuple[Resource, bool]]:
    """Yield what each object of a class owns, and whether the program has dropped that object."""
    classes = vm.classes.named(class_name)
    if not classes:
        return
    owners = heap.instances(classes)
    if len(owners) > MAX_OWNERS:
        vm.problems.report(f"only {MAX_OWNERS:,} of the {len(owners):,} {class_name} objects were read")
    for owner in owners[:MAX_OWNERS]:
        is_dropped, resources = heap.strength(owner) not in KEPT, []
        # The fields of garbage may point to memory that has been used again, and that is no damage.
        with suppress(Damaged) if is_dropped else vm.problems.guard(f"the {class_name} at {owner.address:#x}"):
            resources = list(read(owner))
        yield from ((resource, is_dropped) for resource in resources)

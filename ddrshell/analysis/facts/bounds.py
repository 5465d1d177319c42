"""Tells a collection that cannot grow past a limit, by the mechanism that limits it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ddrshell.analysis.code_paths import code_of, member_of
from ddrshell.analysis.facts.field_uses import MethodUse, use_in
from ddrshell.analysis.facts.reader import DumpReader
from ddrshell.javalib.collections import stated_size, unwrapped
from ddrshell.javalib.frames import CLASS_LIBRARY
from ddrshell.model.classes import JavaField
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service

REACHED = 0.9  # of a limit; caches evict in batches
OVERSHOOT = 1.05  # Some evict only after they have added.
LEAST_FILL = 0.5  # A number further above the size may be the limit of something else.
LEAST_AMOUNT = 100  # A smaller pair of numbers counts threads or retries, and not what fills a heap.
MAX_PASSED = 12  # objects from the owner down, in which a limit is looked for
MAX_PARTS = 10  # objects for each slot of a ring; with more, its elements may be what grows
LIMIT = re.compile(r"(?i)max|limit|capacity|bound|budget|quota")
AMOUNT = re.compile(r"(?i)size|weight|bytes|count|used|usage|total|memory|current")
NO_LIMIT = re.compile(r"(?i)peak|seen|observed|time|millis|nanos|seconds|initial|index|max_?id$|fill")
OF_EVICTION = re.compile(rf"{LIMIT.pattern}|^val\$|^removeEldestEntry")  # also what an anonymous map captured
DROPS = re.compile(r"(?i)dropped|discarded|rejected|overflow")
GROWS = re.compile(r"(?i)load_?factor")  # Beside this, a maximum only says when a table is enlarged.
COUNTERS = ("java.util.concurrent.atomic.AtomicInteger", "java.util.concurrent.atomic.AtomicLong")
LINKED_MAP = "java.util.LinkedHashMap"


class Bound(NamedTuple):
    reason: str
    fill: float = 1  # how much of the limit is taken
    dropped: int = 0  # items for which a queue had no room, if its owner counts them

    @property
    def is_reached(self) -> bool:
        return self.fill >= REACHED


def bound_of(
    dump: DumpReader,
    passed: Sequence[JavaObject],
    collection: JavaObject | None,
    field: JavaField | None,
    uses: Sequence[MethodUse] | None,
) -> Bound | None:
    """Return what limits a buildup. `passed` are the objects from the one that has the field down to an element."""
    if not dump.vm.has(Service.FIELDS) or not passed:
        return None
    size = stated_size(collection) if collection else None
    if collection and size:
        limits = _limits(passed[0], statics=True) if field else {}
        for name in _records(dump, uses or ()) if limits else ():
            limits.pop(name, None)
        bound = (
            _of_queue(unwrapped(collection), size, passed[0])
            or _of_linked_map(dump, unwrapped(collection), size, limits, uses)
            or _beside_size(passed[0], size, limits, uses)
        )
        if bound:
            return bound
    weighed = (bound for each in passed[:MAX_PASSED] for bound in _by_weight(each))
    return next(weighed, None) or _of_array(dump, passed, field)


def _records(dump: DumpReader, uses: Sequence[MethodUse]) -> set[str]:
    """Return the fields that a method sets as it adds. Such a maximum is the most so far, and no limit."""
    adders = (use.method for use in uses if use.adds and not use.method.name.startswith("<"))
    stores = (each for method in adders for each in code_of(dump.vm, method) if each.name.startswith("put"))
    return {member_of(each).partition(":")[0] for each in stores}


def _of_queue(queue: JavaObject, size: int, owner: JavaObject) -> Bound | None:
    items = queue.field_of("java.util.concurrent.ArrayBlockingQueue", "items")
    capacities = (queue.field_of(f"java.util.concurrent.LinkedBlocking{end}", "capacity") for end in ("Queue", "Deque"))
    capacity = items.array_length if isinstance(items, JavaObject) else next(filter(None, capacities), None)
    bound = _within(size, {"its capacity": capacity}) if isinstance(capacity, int) else None
    for name, number in _numbers(owner) if bound else ():
        word = name.rpartition(".")[2]
        is_count = DROPS.search(word) and not (LIMIT.search(word) or NO_LIMIT.search(word))
        if bound and is_count and number >= LEAST_AMOUNT:
            return bound._replace(reason=f"{bound.reason}; {name} is {number:,}", dropped=number)
    return bound


def _of_linked_map(
    dump: DumpReader, mapping: JavaObject, size: int, limits: Mapping[str, int], uses: Sequence[MethodUse] | None
) -> Bound | None:
    """Return the bound of a map that drops its eldest entry, or whose owner drops the least recently used."""
    if not mapping.java_class.extends(LINKED_MAP):
        return None
    added = [each for each in mapping.java_class.lineage if each.extends(LINKED_MAP) and each.name != LINKED_MAP]
    is_ordered = mapping.field_of(LINKED_MAP, "accessOrder") is True
    numbers = dict(_numbers(mapping, statics=True))
    if mapping.java_class.has(Service.DECLARATIONS):
        hooks = [method for each in added for method in each.methods if method.name == "removeEldestEntry"]
        evicts = bool(hooks) or (is_ordered and any(use.removes for use in uses or ()))
        if hooks and dump.vm.has(Service.CODE):
            numbers |= {f"a constant in {hooks[0].full_name}": each for each in use_in(dump.vm, hooks[0]).numbers}
    else:
        evicts = is_ordered or (bool(added) and size in numbers.values())
    if not evicts:
        return None
    named = {name: value for name, value in numbers.items() if OF_EVICTION.search(name.rpartition(".")[2])}
    if bound := _within(size, {**limits, **named}) or _within(size, numbers, REACHED):
        return bound._replace(reason=f"it evicts its eldest entries; {bound.reason}")
    if weighed := next(_by_weight(mapping), None):
        return weighed
    changes = mapping.field_of("java.util.HashMap", "modCount")
    if isinstance(changes, int) and changes > size and not any(value > size for value in {**limits, **named}.values()):
        return Bound(f"it evicts its eldest entries, and has {size:,} after {changes:,} changes")
    return None


def _beside_size(
    owner: JavaObject, size: int, limits: Mapping[str, int], uses: Sequence[MethodUse] | None
) -> Bound | None:
    """Return a limit that the owner has for this size. Where there is code, one method must use both."""
    if uses is None:
        return _within(size, limits, REACHED)
    members = [member for use in uses for member in use.members]
    used = {name: value for name, value in limits.items() if any(each.startswith(f"{name}:") for each in members)}
    bounds = [_within(size, used)]
    for use in uses:
        if use.trims:  # Whatever it is called, a number that this method has and that the size is at is the limit.
            members = [member.partition(":")[0] for member in use.members]
            fields = ((name, value) for name, value in _numbers(owner, statics=True) if name in members)
            bounds.append(_within(size, {name: value for name, value in fields if _is_round(value)}, REACHED))
            bounds += [_within(size, {"the constant that it is trimmed to": each}, REACHED) for each in use.numbers]
    return next(filter(None, bounds), None)


def _by_weight(owner: JavaObject) -> Iterator[Bound]:
    """Yield the limits that an object has beside an amount of its own, as a cache that weighs its entries does."""
    limits = _limits(owner)
    for name, amount in _numbers(owner) if limits else ():
        word = name.rpartition(".")[2]
        is_amount = AMOUNT.search(word) and not LIMIT.search(word) and not NO_LIMIT.search(word)
        if is_amount and amount >= LEAST_AMOUNT and (bound := _within(amount, limits, REACHED, name)):
            yield bound


def _of_array(dump: DumpReader, passed: Sequence[JavaObject], field: JavaField | None) -> Bound | None:
    """Return the bound of a final field's array of primitives, or of a ring whose every slot is taken."""
    if not (field and field.is_final and len(passed) <= 2):
        return None
    array = dump.vm.objects.static(field.declared_in, field.name) if field.is_static else passed[0].expect(field)
    if not (isinstance(array, JavaObject) and array.java_class.is_array):
        return None
    if array.java_class.component:
        taken = len(dump.heap.referents(array))
        is_flat = dump.heap.retained(array).objects <= MAX_PARTS * taken
        if taken < max(REACHED * array.array_length, LEAST_AMOUNT) or not is_flat:
            return None
    return Bound(f"it is an array of {array.array_length:,} in a final field, and cannot grow")


def _within(size: int, limits: Mapping[str, int], least: float = LEAST_FILL, what: str = "its size") -> Bound | None:
    fitting = [(limit, name) for name, limit in limits.items() if least * limit <= size <= OVERSHOOT * limit + 1]
    if not fitting or min(fitting)[0] <= 0:
        return None
    limit, name = min(fitting)
    return Bound(f"{what} is {size:,}, and {name} is {limit:,}", size / limit)


def _limits(owner: JavaObject, statics: bool = False) -> dict[str, int]:
    """Return the numbers that are named as limits. A record of the highest value so far is neither final nor round."""
    limits = {}
    grows = any(GROWS.search(field.name) for field in _fields(owner, statics))
    for field in _fields(owner, statics):
        value = _number(owner, field) if LIMIT.search(field.name) and not NO_LIMIT.search(field.name) else None
        if value is None or value <= 0:
            continue
        is_capacity = field.name == "capacity" and owner.java_class.has(Service.DECLARATIONS)
        if field.is_final or (_is_round(value) and not grows and not is_capacity):
            limits[f"{field.declared_in.name}.{field.name}"] = value
    return limits


def _is_round(number: int) -> bool:
    return number % 50 == 0 or number % 1024 == 0


def _numbers(owner: JavaObject, statics: bool = False) -> Iterator[tuple[str, int]]:
    for field in _fields(owner, statics):
        if (value := _number(owner, field)) is not None:
            yield f"{field.declared_in.name}.{field.name}", value


def _fields(owner: JavaObject, statics: bool) -> list[JavaField]:
    """Return its fields that the class library does not declare. For a Class object, those are the static ones."""
    if mirrored := owner.mirrored_class:
        fields = list(mirrored.static_fields)
    else:
        fields = [*owner.java_class.instance_fields, *(owner.java_class.static_fields if statics else ())]
    return [field for field in fields if not field.declared_in.name.startswith(CLASS_LIBRARY)]


def _number(owner: JavaObject, field: JavaField) -> int | None:
    value = owner.object_model.static(field.declared_in, field.name) if field.is_static else owner.expect(field)
    if isinstance(value, JavaObject) and value.class_name in COUNTERS:
        value = value.expect("value")
    return value if isinstance(value, int) and not isinstance(value, bool) else None

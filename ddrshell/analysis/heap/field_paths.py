"""Follows a path of fields from many objects at once."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ddrshell.analysis.heap.fields import NULL, REFERENCE, Column, array_lengths, columns, elements, positions_of
from ddrshell.analysis.heap.index import ObjectIndex
from ddrshell.analysis.heap.kernels.columns import BROKEN
from ddrshell.analysis.heap.strings import is_string, read_strings
from ddrshell.compiled.arrays import Array
from ddrshell.errors import ShellError, suggestion
from ddrshell.javalib.collections import ENTRIES, ITEMS, item_at, items_of
from ddrshell.javalib.lookups import look_up
from ddrshell.javalib.values import BOXES
from ddrshell.model.classes import JavaClass, JavaField
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.model.signatures import type_name
from ddrshell.model.vm import Vm

MAX_PATH = 32
ANYTHING = "Ljava/lang/Object;"
ENUM_CLASS = "java.lang.Enum"


class Key(NamedTuple):
    """An array's or a list's index, or a map's key."""

    value: Any


Step = str | Key


class Declared(NamedTuple):
    """What a path may lead to, by the types of its fields."""

    signatures: set[str]
    classes: set[JavaClass]
    subject: str  # for messages


def field_finder(name: str, seen_from: JavaClass | None) -> Callable[[JavaClass], JavaField | None]:
    """As in Java, a subclass's field does not hide the one of the class that was asked about."""

    def field_in(found: JavaClass) -> JavaField | None:
        # By name, since another loader's class of that name may have the field at another offset.
        seen = next((owner for owner in found.lineage if seen_from and owner.name == seen_from.name), found)
        return seen.instance_field(name) or found.instance_field(name)

    return field_in


def boxed_value(java_class: JavaClass) -> JavaField | None:
    return java_class.instance_field("value") if java_class.name in BOXES else None


def enum_name(java_class: JavaClass) -> JavaField | None:
    return next((owner.instance_field("name") for owner in java_class.lineage if owner.name == ENUM_CLASS), None)


def declared(
    path: Sequence[Step], vm: Vm, asked: JavaClass | None, start: Collection[JavaClass], present: Collection[JavaClass]
) -> Declared:
    """Refuses a path that no object could have. `present` are all classes that have objects."""
    if len(path) > MAX_PATH:
        raise ShellError(f"the path has {len(path):,} fields; the limit is {MAX_PATH}")
    classes, signatures, subject, text = set(start), {ANYTHING}, asked.name if asked else "the object", ""
    for number, step in enumerate(path):
        if isinstance(step, Key):
            signatures = {found.element_signature or ANYTHING for found in classes}
            if not any(map(_has_members, classes)):
                raise ShellError(f"{subject} is not an array or a collection")
        else:
            signatures = _signatures(step, None if number else asked, classes, subject)
        types, text = (
            set(map(type_name, signatures)),
            f"{text}[{step.value!r}]" if isinstance(step, Key) else f"{text}.{step}",
        )
        subject = f"{text.removeprefix('.')} ({' or '.join(sorted(types)[:3])})"
        classes = {found for name in types for found in vm.classes.named(name)}
        classes |= {found for found in present if any(parent.name in types for parent in found.supertypes())}
    return Declared(signatures, classes, subject)


def _has_members(java_class: JavaClass) -> bool:
    names = {owner.name for owner in java_class.supertypes()}
    return java_class.is_array or bool(names & {"java.util.Map", "java.util.Collection", *ITEMS, *ENTRIES})


def _signatures(name: str, asked: JavaClass | None, classes: Collection[JavaClass], subject: str) -> set[str]:
    signatures = {field.signature for field in map(field_finder(name, asked), classes) if field}
    has_length = any(found.is_array or is_string(found) for found in classes)
    if name == "length" and has_length:
        signatures.add("I")
    if not signatures:
        known = {field.name for found in classes for field in found.instance_fields} | set(["length"] * has_length)
        listed = f"; it has {', '.join(sorted(known))}" if 0 < len(known) <= 12 else ""
        raise ShellError(f"{subject} has no instance field {name}{suggestion(name, known) or listed}")
    return signatures


def follow(
    index: ObjectIndex,
    nodes: Array,
    path: Sequence[Step],
    asked: JavaClass | None = None,
    lost: list[Array] | None = None,
) -> list[Column]:
    """The values at its end. An object whose path meets null before that, or a class without the field, is left out.

    So is one whose path meets a broken reference; `lost` gets the positions of those.
    """
    found = [Column(REFERENCE, np.arange(len(nodes)), nodes)]
    for number, step in enumerate(path):
        held = [(positions, values) for signature, positions, values in found if signature == REFERENCE]
        positions, holders = (np.concatenate([np.zeros(0, np.intp), *(part[at] for part in held)]) for at in (0, 1))
        if not (sound := holders >= 0).all():
            if lost is not None and number:
                lost.append(positions[holders == BROKEN])
            positions, holders = positions[sound], holders[sound]
        stepped = (
            _keyed(index, holders, step.value)
            if isinstance(step, Key)
            else _named(index, holders, step, None if number else asked)
        )
        found = [column._replace(positions=positions[column.positions]) for column in stepped]
    return found


def _named(index: ObjectIndex, nodes: Array, name: str, asked: JavaClass | None) -> Iterator[Column]:
    yield from columns(index, nodes, field_finder(name, asked))
    if name == "length":
        arrays = positions_of(index, nodes, lambda found: found.is_array)
        lengths = array_lengths(index, nodes[arrays])
        yield Column("I", arrays[lengths >= 0], lengths[lengths >= 0])
        strings = read_strings(index, nodes)
        yield Column("I", strings.positions, strings.texts.lengths)


def _keyed(index: ObjectIndex, nodes: Array, key: Any) -> Iterator[Column]:
    """A collection is asked in Python, one at a time."""
    arrays = positions_of(index, nodes, lambda found: found.is_array)
    if type(key) is int and key >= 0:
        having = arrays[array_lengths(index, nodes[arrays]) > key]
        for column in elements(index, nodes[having], np.full(len(having), key if len(having) else 0)):
            yield column._replace(positions=having[column.positions])
    positions, addresses = [], []
    for position in np.setdiff1d(np.arange(len(nodes)), arrays).tolist():
        with (
            index.layout.lock,
            index.layout.vm.problems.guard(f"the collection at {index.address(nodes[position]):#x}"),
        ):
            for member in _member(index.object(nodes[position]), key):
                positions.append(position)
                addresses.append(member.address if isinstance(member, JavaObject) else 0)
    targets = np.where(np.array(addresses, np.uint64) != 0, index.nodes_at(addresses), NULL)
    yield Column(REFERENCE, np.array(positions, np.intp), targets)


def _member(collection: JavaObject, key: Any) -> Iterator[JavaValue]:
    """As in Java, a key that a map lacks gives null."""
    if (lookup := look_up(collection, key)) is not None:
        yield lookup.value
    elif type(key) is int and 0 <= key < 1 << 31 and items_of(collection) is not None:
        yield from item_at(collection, key)

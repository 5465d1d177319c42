"""Follows a path of fields from many objects at once."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ddrshell.analysis.heap.fields import REFERENCE, Column, array_lengths, columns, elements, nodes_of, positions_of
from ddrshell.analysis.heap.index import ObjectIndex
from ddrshell.analysis.heap.kernels.columns import BROKEN
from ddrshell.analysis.heap.strings import is_string, read_strings
from ddrshell.compiled.arrays import Array
from ddrshell.javalib.collections import is_collection, item_at, items_of, may_store_elsewhere
from ddrshell.javalib.lookups import look_up
from ddrshell.javalib.values import BOXES
from ddrshell.model.classes import JavaClass, JavaField
from ddrshell.model.floats import Single
from ddrshell.model.objects import FORMATS, JavaObject, JavaValue
from ddrshell.model.signatures import type_name
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import ShellError, suggestion

MAX_PATH = 32
ANYTHING = "Ljava/lang/Object;"
ENUM_CLASS = "java.lang.Enum"
ABSENT = "-"  # in place of a signature: the index lies past the end
UNBOXED_SIGNATURES = {bool: "Z", int: "J", Single: "F", float: "D", str: "C"}  # of members, as a Scala range has


class MemberKey(NamedTuple):
    """An array's or a list's index, or a map's key."""

    value: Any


Step = str | MemberKey


class Declared(NamedTuple):
    """What a path may lead to, by the types of its fields."""

    signatures: set[str]
    classes: set[JavaClass]
    subject: str  # for messages


@dataclass
class Gaps:
    """The objects from which a path gives no value although it meets no null, by their positions."""

    unreadable: list[Array] = field(default_factory=list)
    unanswered: list[Array] = field(default_factory=list)  # The path meets an object that cannot take the next step.
    reasons: list[str] = field(default_factory=list)  # one for each of `unanswered`

    def add_unanswered(self, index: ObjectIndex, positions: Array, nodes: Array, lacks: str) -> None:
        if len(positions):
            example = index.layout.classes.get(int(index.rows[nodes[0]]))
            self.unanswered.append(positions)
            self.reasons.append(f"{example.name if example else 'a damaged object'} {lacks}")


def field_finder(name: str, seen_from: JavaClass | None) -> Callable[[JavaClass], JavaField | None]:
    """Return a function that finds a field in a class. As in Java, a subclass's does not hide `seen_from`'s."""

    def field_in(java_class: JavaClass) -> JavaField | None:
        # By name, since another loader's class of that name may have the field at another offset.
        seen = next((owner for owner in java_class.lineage if seen_from and owner.name == seen_from.name), java_class)
        return seen.instance_field(name) or java_class.instance_field(name)

    return field_in


def boxed_value(java_class: JavaClass) -> JavaField | None:
    return java_class.instance_field("value") if java_class.name in BOXES else None


def enum_name(java_class: JavaClass) -> JavaField | None:
    return next((owner.instance_field("name") for owner in java_class.lineage if owner.name == ENUM_CLASS), None)


def declared(
    path: Sequence[Step], vm: Vm, asked: JavaClass | None, start: Collection[JavaClass], present: Collection[JavaClass]
) -> Declared:
    """Return what a path may lead to, or refuse one that no object could have. `present` are the classes in use."""
    if len(path) > MAX_PATH:
        raise ShellError(f"the path has {len(path):,} fields; the limit is {MAX_PATH}")
    classes, signatures, subject, text = set(start), {ANYTHING}, asked.name if asked else "the object", ""
    for number, step in enumerate(path):
        if isinstance(step, MemberKey):
            signatures = {each.element_signature or ANYTHING for each in classes}
            if not any(map(has_members, classes)):
                raise ShellError(f"{subject} is not an array or a collection")
        else:
            signatures = _signatures(step, None if number else asked, classes, subject)
        text += f"[{step.value!r}]" if isinstance(step, MemberKey) else f".{step}"
        types = set(map(type_name, signatures))
        subject = f"{text.removeprefix('.')} ({' or '.join(sorted(types)[:3])})"
        classes = {each for name in types for each in vm.classes.named(name)}
        classes |= {each for each in present if any(parent.name in types for parent in each.supertypes())}
    return Declared(signatures, classes, subject)


def has_members(java_class: JavaClass) -> bool:
    return java_class.is_array or is_collection(java_class)


def _is_counted(java_class: JavaClass) -> bool:
    """Return whether `size` is the number of members of such an object, and not a field."""
    if stored := java_class.instance_field("size"):  # A subclass may leave the one that it inherits at 0.
        return stored.declared_in.name.startswith("java.") and may_store_elsewhere(java_class)
    return not java_class.is_array and has_members(java_class)


def _signatures(name: str, asked: JavaClass | None, classes: Collection[JavaClass], subject: str) -> set[str]:
    signatures = {field.signature for field in map(field_finder(name, asked), classes) if field}
    has_length = any(each.is_array or is_string(each) for each in classes)
    if (name == "length" and has_length) or (name == "size" and any(map(_is_counted, classes))):
        signatures.add("I")
    if not signatures:
        known = {field.name for each in classes for field in each.instance_fields} | set(["length"] * has_length)
        listed = f"; it has {', '.join(sorted(known))}" if 0 < len(known) <= 12 else ""
        raise ShellError(f"{subject} has no instance field {name}{suggestion(name, known) or listed}")
    return signatures


def follow(
    index: ObjectIndex, nodes: Array, path: Sequence[Step], asked: JavaClass | None = None, gaps: Gaps | None = None
) -> list[Column]:
    """Return the values at the path's end. An object whose path meets null before that is left out.

    So is one whose path meets a broken reference or an object without the field; `gaps` gets those.
    """
    reached = [Column(REFERENCE, np.arange(len(nodes)), nodes)]
    for number, step in enumerate(path):
        held = [(positions, values) for signature, positions, values in reached if signature == REFERENCE]
        positions, holders = (np.concatenate([np.zeros(0, np.intp), *(part[at] for part in held)]) for at in (0, 1))
        if not (valid := holders >= 0).all():
            if gaps:
                gaps.unreadable.append(positions[holders == BROKEN])
            positions, holders = positions[valid], holders[valid]
        for column in reached:
            if gaps and column.signature != REFERENCE and len(column.positions):
                gaps.unanswered.append(column.positions)
                gaps.reasons.append("a primitive has no fields")
        if isinstance(step, MemberKey):
            stepped = list(_keyed(index, holders, step.value))
        else:
            stepped = list(_field_columns(index, holders, step, None if number else asked))
        if gaps and sum(len(column.positions) for column in stepped) < len(holders):
            left = np.delete(np.arange(len(holders)), np.concatenate([positions[:0], *(c.positions for c in stepped)]))
            _explain(index, step, positions[left], holders[left], gaps)
        reached = [each._replace(positions=positions[each.positions]) for each in stepped if each.signature != ABSENT]
    return reached


def field_values(index: ObjectIndex, nodes: Array, path: str, seen_as: JavaClass | None) -> tuple[Array, Array]:
    """Return the integer or the node at the end of a dotted path from each object, and which of them have one."""
    values, present = np.zeros(len(nodes), np.int64), np.zeros(len(nodes), np.bool_)
    for column in follow(index, nodes, path.split("."), seen_as):
        values[column.positions], present[column.positions] = column.values, True
    return values, present


def _explain(index: ObjectIndex, step: Step, positions: Array, holders: Array, gaps: Gaps) -> None:
    """Tell the objects that should have taken the step, and so are damaged, from those that cannot."""

    def can_take(java_class: JavaClass) -> bool:
        if isinstance(step, MemberKey):
            return False
        has_length = step == "length" and (java_class.is_array or is_string(java_class))
        return has_length or _stored(step, None)(java_class) is not None

    damaged = positions_of(index, holders, can_take)
    gaps.unreadable.append(positions[damaged])
    if isinstance(step, MemberKey):
        lacks = f"could not be searched for {step.value!r}"
    else:
        lacks = "has no size that can be read" if step == "size" else f"has no field {step}"
    gaps.add_unanswered(index, np.delete(positions, damaged), np.delete(holders, damaged), lacks)


def _stored(name: str, asked: JavaClass | None) -> Callable[[JavaClass], JavaField | None]:
    """Return the function that finds the field from which a step is read."""
    field_in = field_finder(name, asked)
    return lambda each: None if name == "size" and _is_counted(each) else field_in(each)


def _field_columns(index: ObjectIndex, nodes: Array, name: str, asked: JavaClass | None) -> Iterator[Column]:
    yield from columns(index, nodes, _stored(name, asked))
    if name == "length":
        arrays = positions_of(index, nodes, lambda each: each.is_array)
        lengths = array_lengths(index, nodes[arrays])
        yield Column("I", arrays[lengths >= 0], lengths[lengths >= 0])
        strings = read_strings(index, nodes)
        yield Column("I", strings.positions, strings.texts.lengths)
    if name == "size":
        from ddrshell.analysis.heap.members import sizes  # It reads the collections' own fields through this module.

        counted = positions_of(index, nodes, _is_counted)
        counts = sizes(index, nodes[counted])
        yield Column("I", counted[counts >= 0], counts[counts >= 0].astype(np.int32))


def _keyed(index: ObjectIndex, nodes: Array, key: Any) -> Iterator[Column]:
    """Yield the member under a key of each array or collection. Collections are asked one at a time."""
    layout, arrays, absent = index.layout, positions_of(index, nodes, lambda each: each.is_array), []
    if type(key) is int:
        is_inside = (array_lengths(index, nodes[arrays]) > key) & (key >= 0)
        having, absent = arrays[is_inside], arrays[~is_inside].tolist()
        for column in elements(index, nodes[having], np.full(len(having), key if len(having) else 0)):
            yield column._replace(positions=having[column.positions])
    positions, members_met = [], list[JavaValue]()
    for position in np.setdiff1d(np.arange(len(nodes)), arrays).tolist():
        with layout.lock, layout.vm.problems.guard(f"the collection at {index.address(nodes[position]):#x}"):
            members = _member(index.object(nodes[position]), key)
            if members == []:
                absent.append(position)
            elif members:
                positions.append(position)
                members_met += members
    signatures = np.array([UNBOXED_SIGNATURES.get(type(member), REFERENCE) for member in members_met], "U1")
    for signature in {REFERENCE, *signatures.tolist()}:
        chosen = np.flatnonzero(signatures == signature)
        members = [members_met[at] for at in chosen.tolist()]
        if signature == REFERENCE:
            values = nodes_of(index, members)
        else:
            values = np.array([ord(each) if isinstance(each, str) else each for each in members], FORMATS[signature])
        yield Column(signature, np.array(positions, np.intp)[chosen], values)
    yield Column(ABSENT, np.array(absent, np.intp), np.zeros(len(absent)))


def _member(collection: JavaObject, key: Any) -> list[JavaValue] | None:
    """Return the member with that key, or none past a list's end; None if that cannot be told.

    As in Java, a key that a map lacks gives null.
    """
    if (lookup := look_up(collection, key)) is not None:
        return [lookup.value] if lookup.is_certain else None
    if type(key) is int and items_of(collection) is not None:
        return list(item_at(collection, key))
    return None

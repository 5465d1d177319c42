"""The `element` record: all that there is to say of one object."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ddrshell.api import (
    Damaged,
    Fields,
    JavaClass,
    JavaField,
    JavaObject,
    JavaThread,
    Pointer,
    Record,
    Service,
    Session,
    ShellError,
    Unsupported,
    class_link,
    counted,
    labelled,
    object_link,
    object_text,
    quoted,
    readable,
    record,
    value_text,
)
from ddrshell.internal import (
    BareName,
    Slot,
    primitive,
    read_number,
    simple_value,
    stored_text,
    string_length,
    threads_text,
)

from .._locks import monitor_facts, monitor_fields
from .._root_paths import labelled_edge, reachability_text

VERDICTS = {True: "yes", False: "no", None: "not known"}
SHOWN_ELEMENTS = 20
MAX_ELEMENTS = 1_000_000
SHOWN_CHARACTERS = 2000
MAX_REFERENCES = 10_000  # Each takes a search of the others.
MAX_NAME_WIDTH = 40


class Element(Fields, kind="element"):
    address: JavaObject
    class_: JavaClass
    object_kind: str = "instance"
    size: int | None = None
    identity_hash: int | None = None
    length: int | None = None
    enclosing: JavaObject | None = None
    value: Any = None
    readable: str | None = None  # as Java would print it
    truncated: bool | None = None
    monitor: dict[str, Any] | None = None
    inside: str | None = None
    fields: list[dict[str, Any]]
    statics: list[dict[str, Any]] | None = None
    mirrors: JavaClass | None = None
    elements: list[Any] | None = None
    first_element: int | None = None
    references: list[dict[str, Any]] | None = None  # only where the dump has no fields or elements
    immutable: bool | None = None
    pinned: bool | None = None
    unrecorded: Sequence[str] = ()  # what is null above only because this kind of dump does not tell
    views: list[dict[str, Any]]
    live: bool | None = None  # This and the rest need --reach.
    reachability: str | None = None
    retained: int | None = None
    dominator: JavaObject | None = None
    referencing_threads: list[JavaThread] | None = None
    shared: bool | None = None


class ElementReport:
    """Builds the report. A part that cannot be read is reported as a problem, and the other parts still show."""

    def __init__(self, session: Session, obj: JavaObject) -> None:
        self._session, self._object = session, obj
        self._guard = session.problems.guard
        self.facts: list[tuple[str, object]] = [("class", class_link(obj.java_class))]
        self.sections: list[str] = []
        self.fields = Element(address=obj, class_=obj.java_class, fields=[], views=[])
        self._add_header()

    def add_origin(self, given: int, part: str | None) -> None:
        """Say how a typed number led here, unless it is simply the object's address."""
        self.fields.inside = part
        if part:
            self.facts.append(("found by", f"{given:#x}, which is in its {part}"))
        elif given != self._object.address:
            self.facts.append(("found by", f"{given:#x}, a compressed or coloured reference, or where it was before"))

    def add_contents(self, element_range: str | None) -> None:
        obj, name = self._object, self._object.java_class.name
        if element_range is None and not self._session.has(Service.FIELDS):
            self._add_references()
        elif obj.java_class.is_array:
            self._session.require(Service.FIELDS)
            self._add_elements(element_range)
        elif element_range is not None:
            raise ShellError(f"--range {element_range} needs an array, and {obj.address:#x} is a {name}")
        else:
            self._add_value()
            self._add_instance_fields()
            self._add_statics()
        with self._optional("monitor"):
            monitor = self._session.locks.monitor(obj)
            self.fields.monitor = monitor_fields(monitor)
            self.facts += monitor_facts(monitor, self._session.scope)

    def add_reach(self) -> None:
        """Add what only a walk of the whole heap tells."""
        session, obj, fields, heap = self._session, self._object, self.fields, self._session.heap
        strength, retained = heap.strength(obj), heap.retained(obj)
        fields.live, fields.reachability = strength.is_live, strength.word
        fields.retained, fields.dominator = retained.bytes if strength.is_live else None, heap.dominator(obj)
        size = f"{counted(retained.bytes, 'byte')} in {counted(retained.objects, 'object')}"
        self.facts += [
            ("live", f"{'yes' if strength.is_live else 'no'}, {reachability_text(session, obj)}"),
            ("retains", fields.retained and size),
            ("dominator", fields.dominator and object_text(fields.dominator)),
        ]
        if not session.has(Service.FRAME_SLOTS):
            self._add_unrecorded("threads")
            return
        shares, among = heap.sharing(obj), session.problems.among("references")
        fields.referencing_threads, fields.shared = shares.threads, shares.shared
        why = "a static field or another global root reaches it" if shares.globally else "several threads reach it"
        self.facts += [
            ("threads", threads_text(shares.threads, session.scope) or f"no thread's frames reach it{among}"),
            ("shared", f"yes, {why}" if shares.shared else f"no{among}"),
        ]

    def add_views(self) -> None:
        if not self._session.has(Service.FIELDS):
            return
        with self._guard(f"the views of {self._object.address:#x}"):
            for shown in self._session.views(self._object):
                self.sections += [f"  {line}" for line in shown.lines]
                if shown.is_result:
                    self.fields.views.append({"kind": shown.kind, **shown.fields})

    def record(self) -> Record:
        mirrored = self.fields.mirrors
        what = f"class {mirrored.name}" if mirrored else self._object.java_class.name
        facts = [("kind", self.fields.object_kind), *self.facts]
        lines = [f"{what}  {object_link(self._object.address)}", *labelled(facts), *self.sections]
        return record(self.fields, lines)

    @contextmanager
    def _optional(self, label: str) -> Iterator[None]:
        """Guard the reading of a part that some kinds of dump do not record."""
        try:
            with self._guard(f"the {label} of {self._object.address:#x}"):
                yield
        except Unsupported:
            self._add_unrecorded(label)

    def _add_unrecorded(self, label: str) -> None:
        self.fields.unrecorded = [*self.fields.unrecorded, label]
        self.facts.append((label, "not recorded in this kind of dump"))

    def _add_references(self) -> None:
        """Add what a dump with no fields or elements has in their place: the objects that this one refers to."""
        obj = self._object
        if obj.java_class.is_array:
            self.fields.object_kind, self.fields.length = "array", obj.array_length
            self.facts.append(("length", f"{obj.array_length:,}"))
        elif mirrored := obj.mirrored_class:
            self.fields.object_kind, self.fields.mirrors = "class", mirrored
            self.facts.append(("stands for", class_link(mirrored)))
        self._add_unrecorded("elements" if obj.java_class.is_array else "fields")
        references = self._session.heap.referents(obj)
        shown = list(references[: self._session.scope.text_limit(SHOWN_ELEMENTS) or MAX_REFERENCES])
        self.fields.references = [{"address": each.target, "strength": each.strength.word} for each in shown]
        self.fields.truncated = len(shown) < len(references)
        if shown:
            self.sections.append(f"  refers to {counted(len(references), 'object')}")
        self.sections += [f"    {labelled_edge(via, how)} -> {object_text(target)}" for _, via, how, target in shown]
        if self.fields.truncated:
            query = f"SELECT target FROM refs WHERE source = {obj.address:#x}"
            self.sections.append(f"    {len(references) - len(shown):,} more: !sql {query}")

    def _add_header(self) -> None:
        address = self._object.address
        with self._guard(f"the size of {address:#x}"):
            self.fields.size = self._object.shallow_size
            self.facts.append(("size", counted(self.fields.size, "byte")))
        with self._optional("identity hash"):
            value = self.fields.identity_hash = self._object.identity_hash
            self.facts.append(("identity hash", "none yet" if value is None else f"{value} ({value & 0xFFFFFFFF:x})"))
        with self._guard(f"the fields of {self._object.java_class.name}"):
            self.fields.immutable, reason = _immutability(self._object.java_class)
            self.facts.append(("immutable", f"{VERDICTS[self.fields.immutable]}, {reason}"))
        with self._guard(f"whether {address:#x} is pinned"):
            pinned = self.fields.pinned = self._object.is_pinned
            self.facts.append(("pinned", "yes, native code keeps its region from moving" if pinned else None))

    def _add_value(self) -> None:
        with self._guard(f"the value of {self._object.address:#x}"):
            value = simple_value(self._object)
            if type(value) is str:
                self.fields.object_kind, self.fields.value = "string", value
                shown = value[: self._session.scope.text_limit(SHOWN_CHARACTERS)]
                self.facts.append(("text", quoted(shown)))
                length = string_length(self._object)
                self.fields.truncated = length > len(value.encode("utf-16-be", "surrogatepass")) // 2
                cut = f", of which {len(shown):,} are shown" if shown != value or self.fields.truncated else ""
                self.facts.append(("length", counted(length, "character") + cut))
            elif value is not self._object:
                is_enum = isinstance(value, BareName) and self._object.java_class.extends("java.lang.Enum")
                self.fields.object_kind, self.fields.value = "enum" if is_enum else "box", value
                self.facts.append(("value", value_text(value)))
            elif (text := readable(self._object, SHOWN_CHARACTERS + 1)) is not None:
                self.fields.readable = text[:SHOWN_CHARACTERS] + "..." * (len(text) > SHOWN_CHARACTERS)
                self.facts.append(("value", self.fields.readable))

    def _add_instance_fields(self) -> None:
        obj = self._object
        with self._guard(f"the fields of {obj.java_class.name}"):
            for owner in reversed(obj.java_class.lineage):
                declared = [field for field in owner.declared_fields if not field.is_static]
                self.fields.fields += self._list_fields(f"fields of {owner.name}", declared)
        # A subclass's link comes later, and is the one that its own code sees.
        links = [field for field in self.fields.fields if re.fullmatch(r"this\$\d+\$*", field["name"])]
        if links and isinstance(enclosing := links[-1]["value"], JavaObject):
            self.fields.enclosing = enclosing
            self.facts.append(("enclosing", object_text(enclosing)))

    def _add_statics(self) -> None:
        with self._guard(f"the class that {self._object.address:#x} stands for"):
            if mirrored := self._object.mirrored_class:
                self.fields.object_kind, self.fields.mirrors = "class", mirrored
                self.facts.append(("stands for", class_link(mirrored)))
                self.fields.statics = self._list_fields(f"static fields of {mirrored.name}", mirrored.static_fields)

    def _list_fields(self, title: str, fields: Sequence[JavaField]) -> list[dict[str, Any]]:
        labels = [f"{field.type_name.rpartition('.')[2]} {field.name}" for field in fields]
        width = max((len(label) for label in labels if len(label) <= MAX_NAME_WIDTH), default=0)
        if fields:
            self.sections.append(f"  {title}")
        listed = []
        for field, label in zip(fields, labels, strict=True):
            slot = self._session.static_slot(field) if field.is_static else self._object.field_slot(field)
            value, text, unreadable = self._read(slot, f"{field.declared_in.name}.{field.name}")
            self.sections.append(f"    {label:<{width}} = {text}{' (added by the VM)' if field.hidden else ''}")
            entry = {"name": field.name, "declared_in": field.declared_in, "type": field.type_name, "value": value}
            listed.append(entry | {"slot": Pointer(slot.address), "hidden": field.hidden, "unreadable": unreadable})
        return listed

    def _read(self, slot: Slot, name: str) -> tuple[Any, str, str | None]:
        """Return a slot's value, its text, and why it cannot be read if it cannot."""
        try:
            value = self._session.load(slot)
        except Damaged as damage:
            self._session.problems.report(f"{name}: {damage}", slot.address)
            return None, f"<{damage}>", str(damage)
        if isinstance(value, JavaObject):
            with self._guard(f"{name} at {slot.address:#x}"):
                _ = value.java_class
        return value if value is None or isinstance(value, JavaObject) else primitive(value), stored_text(value), None

    def _add_elements(self, element_range: str | None) -> None:
        obj = self._object
        self.fields.object_kind = "array"
        with self._guard(f"the elements of {obj.address:#x}"):
            length = self.fields.length = obj.array_length
            self.facts.append(("length", f"{length:,}"))
            usual = range(min(self._session.scope.text_limit(SHOWN_ELEMENTS) or MAX_ELEMENTS, length))
            indexes = usual if element_range is None else _indexes(element_range, length)
            elements: list[Any] = []
            self.fields.first_element, self.fields.elements = indexes.start, elements
            if indexes:
                self.sections.append("  elements")
            for index in indexes:
                value, text, unreadable = self._read(obj.element_slot(index), f"element {index}")
                self.sections.append(f"    {f'[{index}]':>{len(str(indexes.stop - 1)) + 2}} = {text}")
                if unreadable:  # In JSON a null would pass for the element's value.
                    break
                elements.append(value)
            if element_range is None and indexes.stop < length:
                if self._session.scope.every_line:
                    self._session.problems.report(f"only the first {MAX_ELEMENTS:,} elements are listed", obj.address)
                command = f"{object_link(obj.address)} --range {indexes.stop}..{min(length, indexes.stop + 100) - 1}"
                self.sections.append(f"    {length - indexes.stop:,} more: {command}")


def _immutability(java_class: JavaClass) -> tuple[bool | None, str]:
    """Return whether all fields are final, and why. It says nothing of the objects that they refer to."""
    if java_class.is_array:
        return False, "it is an array"
    if java_class.name == "java.lang.String":
        return True, "only its cached hash can change"
    if not java_class.has(Service.DECLARATIONS):
        return None, "as the dump does not say which fields are final"
    fields = [field for field in java_class.instance_fields if not field.hidden]
    changing = [field.name for field in fields if not field.is_final]
    if not changing:
        return True, "every field is final" if fields else "it has no fields"
    return False, f"{changing[0]} is not final" if len(changing) == 1 else f"{len(changing)} fields are not final"


def _indexes(element_range: str, length: int) -> range:
    """Return a range's indexes: `5` is one, `5..9` includes 9, `5..` goes to the end, and `5:9` stops before 9."""
    parts = re.fullmatch(r"(\w*)(?:(\.\.|-|,|:)(\w*))?", element_range)
    first = parts and read_number(parts[1] or "0")
    last = first
    if parts and parts[2]:
        last = read_number(parts[3]) if parts[3] else length
    if parts is None or first is None or last is None:
        raise ShellError(f"'{element_range}' is not a range; write FIRST..LAST, as in 100..119")
    indexes = range(first, min(last + (parts[2] != ":"), length))
    if not indexes:
        raise ShellError(f"the range {element_range} has none of the array's {counted(length, 'element')}")
    if len(indexes) > MAX_ELEMENTS:
        raise ShellError(f"the range {element_range} has {len(indexes):,} elements; the limit is {MAX_ELEMENTS:,}")
    return indexes

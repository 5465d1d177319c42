"""The object or class that Java PathFinder models with an ElementInfo."""

import struct
from collections.abc import Iterator
from typing import Any

from ddrshell.api import Damaged, JavaObject, Record, Session, labelled, object_link, object_text, quoted, record
from ddrshell.internal import linked, primitive, simple_value, stored_text
from ddrshell.model.signatures import is_reference, type_name
from ddrshell.plumbing.problems import bounded

PACKAGE = "gov.nasa.jpf.vm"
SHOWN_ELEMENTS = 20
SHOWN_CHARACTERS = 2000
MAX_MEMBERS = 1 << 16
FLAGS = {
    "frozen": "ATTR_IS_FROZEN",
    "immutable": "ATTR_IMMUTABLE",
    "constructed": "ATTR_CONSTRUCTED",
    "shared": "ATTR_SHARED",
    "marked": "ATTR_IS_MARKED",
    "finalized": "ATTR_FINALIZED",
    "exposed": "ATTR_EXPOSED",
    "sharing_frozen": "ATTR_FREEZE_SHARED",
}
PARTS = (
    *("current", "fields", "length", "elements", "text", "monitor", "referencing_threads", "attributes"),
    *("sid", "field_locks", "object_attributes", "field_attributes"),
)


def view(session: Session, obj: JavaObject) -> Iterator[Record]:
    model = Model(session, obj)
    parts = model.find_tables, model.add_contents, model.add_monitor, model.add_threads, model.add_attributes
    for part in (*parts, model.add_field_locks, model.add_attached):
        with session.problems.guard(f"the object that {obj.address:#x} models"):
            part()
    subject = f"the statics of {model.name}" if model.is_static else model.name
    title = f"models {subject}, reference @{model.reference:x}"
    yield record("jpf_element", [title, *labelled(model.facts), *model.lines], **model.fields)


class Model:
    """One version of a modelled object. A search keeps earlier ones, of which the heap and the threads tell nothing."""

    def __init__(self, session: Session, obj: JavaObject) -> None:
        self._session, self._info, self._class = session, obj, obj.required("ci")
        self.reference, self.name = obj.integer("objRef"), _class_name(self._class)
        self.is_static = obj.java_class.extends(f"{PACKAGE}.StaticElementInfo")
        self.facts: list[tuple[str, object]] = []
        self.lines: list[str] = []
        self.fields: dict[str, Any] = {"reference": self.reference, "class": self.name, "static": self.is_static}
        self.fields |= dict.fromkeys(PARTS)
        self._kernel: JavaObject | None = None

    def find_tables(self) -> None:
        loader = self._info.java_class.loader
        machine_class = next((one for one in self._session.classes(f"{PACKAGE}.VM") if one.loader == loader), None)
        machine = machine_class and self._info.object_model.static(machine_class, "vm")
        if not isinstance(machine, JavaObject):
            return
        self._kernel = machine.required("ss").required("ks")
        owner, name = (self._class.required("classLoader"), "statics") if self.is_static else (self._kernel, "heap")
        table = owner.required(name)
        if _is_vector(table):
            latest = _entry(table, self.reference)
            self.fields["current"] = latest == self._info
            old = f"earlier; the current one is {object_link(latest.address)}" if latest else "not in the current state"
            self.facts.append(("version", "current" if latest == self._info else old))

    def add_contents(self) -> None:
        values = self._info.required("fields").required("values")
        if self._stores("ArrayFields"):
            self._add_elements(values)
            return
        named, labels, listed = {}, [], []
        for owner, field in self._declared_fields():
            name, signature = _text(field, "name"), _text(field, "signature")
            value = named[name] = _slot_value(values, field.integer("storageOffset"), signature)
            entry = {"name": name, "declared_in": _class_name(owner), "type": type_name(signature)}
            listed.append(entry | {"value": primitive(value)})
            labels.append((f"{type_name(signature).rpartition('.')[2]} {name}", self._value_text(value, signature)))
        self.fields["fields"] = listed
        width = max((len(label) for label, _ in labels), default=0)
        if labels:
            self.lines += ["  fields", *(f"    {label:<{width}} = {text}" for label, text in labels)]
        if self.name == "java.lang.String" and not self.is_static:
            self._add_text(named)

    def add_monitor(self) -> None:
        monitor = self._info.required("monitor")
        owner, count = monitor.reference("lockingThread"), monitor.integer("lockCount")
        locked = _objects_in(monitor.required("lockedThreads"))
        threads = [(_of_thread(one, "name"), _of_thread(one, "state")) for one in locked]
        fields: dict[str, Any] = {"owner": owner and _of_thread(owner, "name"), "count": count}
        fields["contenders"] = [name for name, _ in threads]
        self.facts.append(("monitor", f"held by {quoted(fields['owner'])}, count {count}" if owner else "free"))
        for label, states in (("blocked", ("BLOCKED",)), ("waiting", ("WAITING", "TIMEOUT_WAITING"))):
            known = self.fields["current"] or not threads
            fields[label] = [name for name, state in threads if state in states] if known else None
            self.facts.append((label, _names(fields[label] or [])))
        listed = [*(fields["blocked"] or ()), *(fields["waiting"] or ())]
        self.facts.append(("contenders", _names([name for name, _ in threads if name not in listed])))
        self.fields["monitor"] = fields

    def add_threads(self) -> None:
        members = self._info.reference("referencingThreads")
        size = bounded(members.integer("size"), MAX_MEMBERS, "the number of threads", members.address) if members else 0
        ids = list(members.required("elements").elements(0, size)) if members and size else []
        known = _objects_in(self._kernel.required("threads").required("threads")) if self._kernel and ids else []
        names = {thread.field("id"): _of_thread(thread, "name") for thread in known}
        self.fields["referencing_threads"] = [{"id": one, "name": names.get(one)} for one in ids]
        shown = (f"{quoted(names[one])} (id {one})" if one in names else f"id {one}" for one in ids)
        self.facts.append(("referenced by", ", ".join(shown) or "no thread"))

    def add_attributes(self) -> None:
        self.fields["sid"] = self._info.integer("sid")
        self.facts.append(("sid", self.fields["sid"]))
        word = self._info.integer("attributes")
        mask = self._constant("ATTR_PINDOWN_MASK")
        flags: dict[str, bool | None] = {name: bool(word & self._constant(bit)) for name, bit in FLAGS.items()}
        # Each collection of the modelled heap turns the meaning of this bit round.
        bit = bool(word & self._constant("ATTR_LIVE_BIT"))
        flags["live"] = bit == self._heap.field("liveBitValue") if self._heap and not self.is_static else None
        pins = (word & mask) // (mask & -mask or 1)
        self.fields["attributes"] = {"word": word & 0xFFFFFFFF, "pin_count": pins, **flags}
        words = [f"pin count {pins}", *(name for name, value in flags.items() if value)]
        self.facts.append(("attributes", f"{word & 0xFFFFFFFF:#x}: {', '.join(words)}"))

    def add_field_locks(self) -> None:
        """Add the locks that were held at every access to each field so far. With none, a field is unprotected."""
        listed = self.fields["field_locks"] = []
        for name, info in self._by_field(self._info.reference("fLockInfo")):
            one = [info.integer("lockRef")] if info.has_field("lockRef") else []
            locks = list(info.reference("lockRefSet") or ()) if info.has_field("lockRefSet") else one
            left = info.integer("remainingChecks") if info.has_field("remainingChecks") else None
            listed.append({"field": name, "kind": info.java_class.name, "locks": locks, "remaining_checks": left})
            held = ", ".join(self._value_text(lock, "L") for lock in locks) or "no lock"
            self.facts.append((f"{name} guarded by", held))

    def add_attached(self) -> None:
        """Add the objects that listeners attach to the object, and to its fields or elements."""
        values = self._info.required("fields")
        own = self.fields["object_attributes"] = _attached(values.reference("objectAttr"))
        by_field = {name: _attached(head) for name, head in self._by_field(values.reference("fieldAttrs"))}
        self.fields["field_attributes"] = by_field
        for label, attached in [("attached", own), *((f"attached to {name}", some) for name, some in by_field.items())]:
            self.facts += [("" if at else label, object_text(one)) for at, one in enumerate(attached)]

    def _by_field(self, array: JavaObject | None) -> Iterator[tuple[str, JavaObject]]:
        """Yield the members of an array that has a place for each field or element, with that one's name."""
        if array is None:
            return
        fields = () if self._stores("ArrayFields") else self._declared_fields()
        names = {field.integer("fieldIndex"): _text(field, "name") for _, field in fields}
        bounded(array.array_length, 1 << 24, "the length of the array", array.address)
        for at, member in enumerate(array):
            if isinstance(member, JavaObject):
                yield names.get(at, f"[{at}]"), member

    @property
    def _heap(self) -> JavaObject | None:
        return self._kernel.required("heap") if self._kernel and self.fields["current"] else None

    def _declared_fields(self) -> Iterator[tuple[JavaObject, JavaObject]]:
        """Yield each field with the class that declares it, inherited ones first."""
        lineage = [self._class] if self.is_static else list(linked(self._class, "superClass"))
        for owner in reversed(lineage):
            for field in _objects_in(owner.required("sFields" if self.is_static else "iFields")):
                yield owner, field

    def _stores(self, kind: str) -> bool:
        return self._info.required("fields").java_class.extends(f"{PACKAGE}.{kind}")

    def _add_elements(self, values: JavaObject) -> None:
        signature = "L" if self._stores("ReferenceArrayFields") else "I"
        elements: list[Any] = list(values.elements(0, SHOWN_ELEMENTS))
        self.fields |= {"length": values.array_length, "elements": list(map(primitive, elements))}
        self.facts.append(("length", f"{values.array_length:,}"))
        if elements:
            self.lines.append("  elements")
        self.lines += [f"    [{at}] = {self._value_text(one, signature)}" for at, one in enumerate(elements)]
        if values.array_length > len(elements):
            self.lines.append(f"    {values.array_length - len(elements):,} more: {object_link(values.address)}")

    def _add_text(self, named: dict[str, Any]) -> None:
        if array := self._heap and _entry(self._heap, named.get("value", 0)):
            stored = array.required("fields").required("values")
            is_narrow = stored.java_class.element_signature == "B" and not named.get("coder")
            data = stored.element_bytes(0, 1 << 20)
            utf16 = self._info.object_model.memory.order.utf16
            self.fields["text"] = _narrow_text(data) if is_narrow else data.decode(utf16, "replace")
            self.facts.append(("text", quoted(self.fields["text"], SHOWN_CHARACTERS)))

    def _value_text(self, value: Any, signature: str) -> str:
        if not is_reference(signature):
            return stored_text(value)
        target = self._heap and _entry(self._heap, value)
        where = f" {_class_name(target.required('ci'))}  {object_link(target.address)}" if target else ""
        return f"@{value:x}{where}" if value else "null"

    def _constant(self, name: str) -> int:
        value = self._info.object_model.static(self._info.java_class, name)
        if not isinstance(value, int):
            raise Damaged(f"{name} is not an integer", self._info.java_class.address)
        return value


def _entry(table: JavaObject, reference: int) -> JavaObject | None:
    """Return the current ElementInfo for a reference, in a heap or a table of statics that keeps them in a vector."""
    if not _is_vector(table):
        return None
    info = next(table.required("elementInfos").required("data").elements(reference), None)
    return info if isinstance(info, JavaObject) else None


def _attached(head: JavaObject | None) -> list[JavaObject]:
    """Return the objects in an attribute, which is one object or a list of several."""
    if head is None or head.java_class.name != "gov.nasa.jpf.util.ObjectList$Node":
        return [head] if head else []
    return [node.required("data") for node in linked(head, "next")]


def _is_vector(table: JavaObject) -> bool:
    return table.has_field("elementInfos") and table.required("elementInfos").has_field("data")


def _slot_value(values: JavaObject, offset: int, signature: str) -> Any:
    """Return a modelled field's value. Each is kept in an int; a long or a double in two, the upper half first."""
    width = 2 if signature in ("J", "D") else 1
    if not 0 <= offset <= values.array_length - width or values.java_class.element_signature != "I":
        raise Damaged(f"the values at {values.address:#x} have no slot {offset}", values.address)
    data = struct.pack(f">{width}i", *values.elements(offset, offset + width))
    (value,) = struct.unpack({"J": ">q", "D": ">d", "F": ">f"}.get(signature, ">i"), data)
    if signature == "C":
        return chr(value & 0xFFFF)
    return bool(value) if signature == "Z" else value


def _narrow_text(data: bytes) -> str:
    """Decode a String's bytes. The model checker writes its host's charset, and the modelled library Latin-1."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


def _objects_in(array: JavaObject) -> list[JavaObject]:
    bounded(array.array_length, MAX_MEMBERS, "the length of the array", array.address)
    return [member for member in array if isinstance(member, JavaObject)]


def _text(holder: JavaObject, name: str) -> str:
    value = simple_value(holder.required(name))
    if not isinstance(value, str):
        raise Damaged(f"{name} of {holder.address:#x} is not text", holder.address)
    return value


def _class_name(class_info: JavaObject) -> str:
    name = _text(class_info, "name")
    return type_name(name) if name.startswith("[") else name


def _of_thread(thread: JavaObject, field: str) -> str:
    return _text(thread.required("threadData"), field)


def _names(names: list[str]) -> str | None:
    return ", ".join(map(quoted, names)) or None

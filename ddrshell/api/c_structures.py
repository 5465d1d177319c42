"""C structures as records. A pointer becomes a command only if that command can answer."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ddrshell.analysis.expressions.c_variables import REFERENCES, class_in, name_of, object_in, text_at
from ddrshell.analysis.expressions.values import Value
from ddrshell.api.records import Fields, Pointer, Record, heading, record
from ddrshell.api.session import Session
from ddrshell.api.wording import object_link
from ddrshell.arch.cpu import SMALLEST_PAGE
from ddrshell.javalib.summaries import summary
from ddrshell.layout.conventions import CHARACTERS
from ddrshell.layout.shapes import bare, command_word
from ddrshell.layout.variables import POINTERS, Variable
from ddrshell.plumbing.errors import Damaged, Fault
from ddrshell.plumbing.text import counted, quoted

SHOWN_ELEMENTS = 8
SHOWN_TEXT = 60  # characters
MAX_ELEMENTS = 1 << 16
MAX_TYPE_WIDTH = 24  # A longer type, like a longer name, does not widen its column.
MAX_NAME_WIDTH = 30


class StructFields(Fields, kind="struct"):
    type: str
    at: Pointer | None
    size: int
    text: str | None


class CValueFields(Fields, kind="value"):
    value: Any
    text: str | None
    names: list[str]
    link: str | None


class StructField(CValueFields, kind="field"):
    name: str
    declared_in: str
    type: str
    offset: int | None
    at: Pointer
    address: Pointer | None


@dataclass
class CReading:
    """How one variable reads. `remark` comes before the link, so that the command ends the line."""

    value: Any
    remark: str = ""
    link: Pointer | None = None
    text: str | None = None
    names: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return "  ".join(filter(None, [self.remark, str(self.link or "")]))

    def fields(self) -> dict[str, Any]:
        return {"value": self.value, "text": self.text, "names": self.names, "link": self.link and str(self.link)}


def type_command(session: Session, name: str) -> str:
    """Return the command that shows a C type: its short form, unless a command or another type has that word."""
    word = command_word(name)
    if word not in session.command_words and session.vm.shapes.find(word) == name:
        return f"!{word}"
    return f'!struct --as "{name}"' if " " in name else f"!struct --as {name}"


class StructureReport:
    def __init__(self, session: Session) -> None:
        self._session, self._vm = session, session.vm

    def records(self, whole: Variable, expand: bool = False) -> Iterator[Record]:
        """Yield a structure's title and its fields; at address 0, only the static ones."""
        members = [member for member in whole.members() if whole.address or (member.field and member.field.static)]
        rows = list(self._rows(whole, members, expand))
        type_width = max((len(kind) for _, kind, _, _ in rows if len(kind) <= MAX_TYPE_WIDTH), default=0)
        name_width = max((len(name) for _, _, name, _ in rows if len(name) <= MAX_NAME_WIDTH), default=0)
        yield self._title(whole)
        group = None
        for member, kind, name, owner in rows:
            static = bool(member.field and member.field.static)
            if group != (owner, static) and (group or static or owner != whole.shape.name):
                yield heading(f"{'Static fields' if static else 'Fields'} of {owner}")
            group = owner, static
            offset = None if static else member.address - whole.address
            reading = self.read(member)
            line = f"{'' if offset is None else hex(offset):>8}  {kind:<{type_width}}  {name:<{name_width}}  {reading}"
            target = reading.link or (reading.value if isinstance(reading.value, Pointer) else None)
            fields = {"at": Pointer(member.address), "address": target, **reading.fields()}
            yield record(StructField(name=name, declared_in=owner, type=kind, offset=offset, **fields), line)

    def _rows(self, whole: Variable, members: list[Variable], expand: bool) -> Iterator[tuple[Variable, str, str, str]]:
        """Yield each member with its type, its name and its owner; with `expand`, the members of those too."""
        outermost: tuple[str, ...] = (whole.shape.name,)
        pending = [(member, "", "", outermost) for member in reversed(members)]
        while pending:
            member, prefix, owner, enclosing = pending.pop()
            assert member.field is not None
            name, owner = prefix + member.field.name, owner or member.field.owner
            yield member, bare(member.field.type) or member.shape.name or "?", name, owner
            if expand and member.fields() and not member.field.static and member.shape.name not in enclosing:
                inner = [part for part in member.members() if part.field and not part.field.static]
                pending += [(part, f"{name}.", owner, (*enclosing, member.shape.name)) for part in reversed(inner)]

    def _title(self, whole: Variable) -> Record:
        shape, text = whole.shape, None
        if whole.address:
            with self._session.problems.guard(f"the text of the {shape.name}"):
                text = text_at(whole) or name_of(self._vm, whole)
        place = f" at {whole.address:#x}, {counted(shape.size, 'byte')}" if whole.address else ""
        line = shape.name + place + (f"  {quoted(text)}" if text else "")
        at = Pointer(whole.address) if whole.address else None
        return record(StructFields(type=shape.name, at=at, size=shape.size, text=text), line)

    def read(self, variable: Variable) -> CReading:
        """Return how a variable reads. One that the dump lacks is a problem; a pointer to nowhere is only a value."""
        try:
            return self._read(variable)
        except Damaged as damage:
            what = f"{variable.field.owner}.{variable.field.name}" if variable.field else variable.shape.name
            self._session.problems.report(f"{what}: {damage}", damage.address)
            return CReading(None, "<unreadable>")

    def _read(self, variable: Variable) -> CReading:
        kind = variable.shape.kind
        if kind in REFERENCES:
            return self._reference(variable)
        if kind == "array":
            return self._array(variable)
        if kind in ("struct", "opaque"):
            return self._place(variable, Pointer(variable.address))
        if kind == "class":
            stored = Pointer(variable.stored())
            with suppress(Damaged):
                return self._place(class_in(self._vm, variable), stored)
            return CReading(stored, f"{stored} (names no class)")
        if kind in POINTERS:
            stored = Pointer(variable.stored() if kind == "pointer" else variable.pointer())
            if variable.pointer() < SMALLEST_PAGE:  # a small number, or tag bits alone
                return CReading(stored, str(stored) if stored.address else "null")
            reading = self._place(variable.target(), stored)
            if tag := stored.address - variable.pointer():
                reading.remark = f"{reading.remark} (tag {tag:#x})".lstrip()
            return reading
        return self._number(variable)

    def _number(self, variable: Variable) -> CReading:
        value, size = variable.value(), variable.shape.size
        if isinstance(value, bool | float):
            finite = value - value == 0
            return CReading(value if finite else str(value), str(value).lower())
        names = variable.shapes.names_for(variable.field, value, size) if variable.field else []
        number = str(value) if -10 < value < 10 else f"{value % (1 << 8 * size):#x} ({value})"
        return CReading(value, f"{number}  {' | '.join(names)}".rstrip(), names=names)

    def _reference(self, variable: Variable) -> CReading:
        stored = Pointer(variable.stored())
        try:
            target = object_in(self._vm, variable)
        except Damaged:
            return CReading(stored, f"{stored} (not an object)")
        return CReading(stored, summary(target), object_link(target.address)) if target else CReading(stored, "null")

    def _place(self, target: Variable, value: Pointer) -> CReading:
        """Return the reading of a pointer's target, with a link if the dump holds it."""
        is_structure = target.shape.kind == "struct"
        try:
            list(self._vm.memory.pieces(target.address, max(target.shape.size, 1) if is_structure else 1))
        except Fault as fault:
            return CReading(value, f"{target.address:#x} ({fault.reason.partition(',')[0]})")
        link = Pointer(target.address, type_command(self._session, target.shape.name) if is_structure else "!hexdump")
        with suppress(Damaged):
            if (text := text_at(target)) is not None:
                return CReading(value, quoted(text, self._session.scope.text_limit(SHOWN_TEXT)), link, text)
        name = name_of(self._vm, target) if is_structure else None
        return CReading(value, name or "", link, name)

    def _array(self, array: Variable) -> CReading:
        first, length = array.target(), array.length
        reading = self._place(first, Pointer(array.address))
        if length is None:
            return reading
        if first.shape.name in CHARACTERS and reading.text is not None and len(reading.text) < length:
            return reading
        reading.text, reading.remark = None, counted(length, "element")
        if length and first.shape.kind in ("integer", "bool", "float", "pointer", "object"):
            count = min(length, self._session.scope.text_limit(SHOWN_ELEMENTS) or MAX_ELEMENTS)
            values = (array.element(index).value() for index in range(count))
            shown = [hex(value) if type(value) is int and value > 9 else str(value).lower() for value in values]
            if length > count:
                shown.append(f"... {length:,} in all")
            reading.remark = f"[{', '.join(shown)}]"
        return reading


def c_reading(session: Session, value: Value) -> CReading | None:
    """Return how an expression reads, or None unless it names a C variable that is no Java reference."""
    if value.variable is None or value.variable.shape.kind in REFERENCES:
        return None
    return StructureReport(session).read(value.variable)

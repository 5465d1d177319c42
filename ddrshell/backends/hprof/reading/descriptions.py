"""The records that describe classes, roots and stacks."""

import re
import struct
from contextlib import suppress
from typing import Any

from ddrshell.backends.hprof import format as f
from ddrshell.backends.hprof.catalogue import ERASED, FILLER, ClassRecord, FrameRecord, Member, Root, Trace
from ddrshell.backends.hprof.reading.numbering import Numbering
from ddrshell.backends.hprof.reading.outline import Outline
from ddrshell.model.signatures import PRIMITIVE_SIZES, PRIMITIVES, class_name
from ddrshell.plumbing.errors import CannotOpen

CLASS = "java.lang.Class"
HIDDEN = re.compile(r"[+.](?=0x[0-9a-f]{8,}(\[\])*$)")
MAX_CLASSES = (1 << 20) - 16
CLASS_IDS = ("id", "superclass", "loader", "signers", "domain")  # the fields of a ClassRecord that are ids
ROOT_FORMS = {**dict.fromkeys((f.JNI_LOCAL, f.JAVA_FRAME, f.THREAD), "#Ii"), f.NATIVE_STACK: "#I", f.THREAD_BLOCK: "#I"}


class Descriptions:
    """Its ids are the file's own until `renumber` is called."""

    def __init__(self, outline: Outline) -> None:
        self._outline, self._unnamed = outline, 0
        self._by_serial: dict[int, int] = {}
        self._names: dict[int, str] = {}
        self.static_values: list[tuple[str, int]] = []  # by slot: a signature and the bits
        for serial, key, _, name in self._each(f.LOAD_CLASS, "I#I#"):
            self._by_serial[serial], self._names[key] = key, HIDDEN.sub("/", class_name(self._text(name)))
        tags = [(position, outline.file[position]) for position in outline.listed]
        dumps = {outline.unpack("#", at + 1)[0]: at for at, tag in tags if tag == f.CLASS_DUMP}
        if len(dumps) > MAX_CLASSES:
            raise CannotOpen(f"it has {len(dumps):,} classes; the limit is {MAX_CLASSES:,}")
        self.classes = [self._class(position + 1) for position in dumps.values()]
        self.lacks_class_names = any(key not in self._names for key in dumps)
        self.roots = [self._root(tag, position + 1) for position, tag in tags if tag != f.CLASS_DUMP]
        self.last_root = max((position for position, tag in tags if tag != f.CLASS_DUMP), default=0)
        named = {record.name for record in self.classes}
        needed = [CLASS, *(f"{PRIMITIVES[signature]}[]" for signature in PRIMITIVE_SIZES), FILLER]
        self.classes += [ClassRecord(0, name, 0, 0, [], [], 0, 0, 0) for name in needed if name not in named]
        self.frames: list[FrameRecord] = []
        # The agent's traces say where objects were allocated, even the one that a thread's root names.
        self.traces = self._traces() if outline.first_tag != f.SETTINGS else []
        if self._unnamed:
            outline.losses.append(f"{self._unnamed:,} names or frames are not in the file, and show as <unknown>")

    def renumber(self, numbering: Numbering) -> None:
        """Replace each id with its object's address."""
        if not len(numbering.ids):
            return
        keys = [getattr(one, name) for one in self.classes for name in CLASS_IDS]
        keys += [root.id for root in self.roots] + [frame.class_id for frame in self.frames]
        keys += [bits for signature, bits in self.static_values if signature == "L"]
        at: dict[int, Any] = dict(zip(keys, numbering.addresses_of(keys), strict=True))
        self.classes = [one._replace(**{name: at[getattr(one, name)] for name in CLASS_IDS}) for one in self.classes]
        self.roots = [root._replace(id=at[root.id]) for root in self.roots]
        self.frames = [frame._replace(class_id=at[frame.class_id]) for frame in self.frames]
        self.static_values = [(letter, at[bits] if letter == "L" else bits) for letter, bits in self.static_values]

    def static_number(self, class_name: str, field: str) -> int | None:
        """Return the bits of a static field, or None if the file does not have it."""
        for record in self.classes:
            if record.name == class_name:
                for number, member in enumerate(record.statics, record.first_static):
                    if member.name == field:
                        return self.static_values[number][1]
        return None

    def _each(self, tag: int, codes: str) -> list[tuple[int, ...]]:
        rows = []
        for record in self._outline.records[tag]:
            with suppress(struct.error):  # What it would have named is counted where it is missed.
                rows.append(self._outline.layout(codes).unpack_from(record))
        return rows

    def _text(self, key: int) -> str:
        text = self._outline.text(key)
        if text is None:
            self._unnamed += 1
            return f"<unknown {key:#x}>"
        return text if text.strip("\0") else ERASED

    def _class(self, position: int) -> ClassRecord:
        """Read a class's record. The survey has checked its lengths and its types."""
        outline, id_size = self._outline, self._outline.id_size
        key, _, superclass, loader, signers, domain = outline.unpack("#I####", position)
        position += 8 + 7 * id_size
        statics, fields, constants = list[tuple[Member, int]](), list[Member](), list[tuple[Member, int]]()
        for part in ("constants", "statics", "fields"):
            (count,) = outline.unpack("H", position)
            position += 2
            for _ in range(count):
                name, code = outline.unpack("HB" if part == "constants" else "#B", position)
                position += 3 if part == "constants" else id_size + 1
                signature = f.SIGNATURES[code]
                end = position if part == "fields" else position + PRIMITIVE_SIZES.get(signature, id_size)
                bits, position = int.from_bytes(outline.file[position:end], "big"), end
                if part == "fields":
                    fields.append(Member(self._text(name), signature))
                elif part == "statics":
                    statics.append((Member(self._text(name), signature), bits))
                elif signature == "L":  # Only the hprof agent writes constants. The class keeps them alive.
                    constants.append((Member(f"<constant {name}>", signature), bits))
        first_static, members = len(self.static_values), [member for member, _ in statics + constants]
        self.static_values += [(member.signature, bits) for member, bits in statics + constants]
        self._unnamed += key not in self._names
        spelt = self._names.get(key, f"<unknown {key:#x}>")
        return ClassRecord(key, spelt, superclass, loader, fields, members, first_static, signers, domain)

    def _root(self, tag: int, position: int) -> Root:
        return Root(tag, *(*self._outline.unpack(ROOT_FORMS.get(tag, "#"), position), 0, 0)[:3])

    def _traces(self) -> list[Trace]:
        outline, places, traces = self._outline, {}, []
        for key, method, signature, source, serial, line in self._each(f.FRAME, "####Ii"):
            places[key], owner = len(self.frames), self._by_serial.get(serial, 0)
            texts = self._text(method), self._text(signature), (outline.text(source) or "").strip("\0")
            self.frames.append(FrameRecord(*texts, owner, self._names.get(owner, "<unknown>"), line))
        unknown = len(self.frames)
        self.frames.append(FrameRecord("<unknown>", "()V", "", 0, "<unknown>", 0))
        for record in outline.records[f.TRACE]:
            if len(record) < 12:
                continue
            serial, thread, count = outline.layout("III").unpack_from(record)
            keys = outline.layout(f"{min(count, (len(record) - 12) // outline.id_size)}#").unpack_from(record, 12)
            self._unnamed += sum(key not in places for key in keys) + (len(keys) < count)
            traces.append(Trace(serial, thread, [places.get(key, unknown) for key in keys]))
        return traces

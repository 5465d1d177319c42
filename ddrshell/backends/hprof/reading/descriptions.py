"""The records that describe classes, roots and stacks."""

import re
import struct
from contextlib import suppress

from ddrshell.backends.hprof.catalogue import ClassRecord, FrameRecord, Member, Root, Trace
from ddrshell.backends.hprof.reading import format as f
from ddrshell.backends.hprof.reading.outline import Outline
from ddrshell.errors import CannotOpen
from ddrshell.model.signatures import PRIMITIVE_SIZES, PRIMITIVES, class_name

CLASS = "java.lang.Class"
HIDDEN = re.compile(r"[+.](?=0x[0-9a-f]{8,}(\[\])*$)")
MAX_CLASSES = (1 << 20) - 16
ROOT_FORMS = {**dict.fromkeys((f.JNI_LOCAL, f.JAVA_FRAME, f.THREAD), "#Ii"), f.NATIVE_STACK: "#I", f.THREAD_BLOCK: "#I"}


class Descriptions:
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
        self.roots = [self._root(tag, position + 1) for position, tag in tags if tag != f.CLASS_DUMP]
        self.last_root = max((position for position, tag in tags if tag != f.CLASS_DUMP), default=0)
        named = {record.name for record in self.classes}
        needed = [CLASS, *(f"{PRIMITIVES[signature]}[]" for signature in PRIMITIVE_SIZES)]
        self.classes += [ClassRecord(0, name, 0, 0, [], [], 0, 0, 0) for name in needed if name not in named]
        self.frames: list[FrameRecord] = []
        self.traces = self._traces()
        if self._unnamed:
            outline.losses.append(f"{self._unnamed:,} names or frames are not in the file, and show as <unknown>")

    def _each(self, tag: int, codes: str) -> list[tuple[int, ...]]:
        found = []
        for record in self._outline.records[tag]:
            with suppress(struct.error):  # What it would have named is counted where it is missed.
                found.append(self._outline.unpack(codes, record.start))
        return found

    def _text(self, key: int) -> str:
        text = self._outline.text(key)
        self._unnamed += not text
        return text or f"<unknown {key:#x}>"

    def _class(self, position: int) -> ClassRecord:
        """The survey has checked its lengths and its types."""
        outline, id_size = self._outline, self._outline.id_size
        key, _, superclass, loader, signers, domain = outline.unpack("#I####", position)
        position += 8 + 7 * id_size
        parts: list[list[Member]] = []
        first_static = len(self.static_values)
        for part in ("constants", "statics", "fields"):
            (count,), members = outline.unpack("H", position), []
            position += 2
            for _ in range(count):
                name, code = outline.unpack("HB" if part == "constants" else "#B", position)
                position += 3 if part == "constants" else id_size + 1
                signature = f.SIGNATURES[code]
                end = position if part == "fields" else position + PRIMITIVE_SIZES.get(signature, id_size)
                if part == "statics":
                    self.static_values.append((signature, int.from_bytes(outline.file[position:end], "big")))
                if part != "constants":
                    members.append(Member(self._text(name), signature))
                position = end
            parts.append(members)
        self._unnamed += key not in self._names
        spelt = self._names.get(key, f"<unknown {key:#x}>")
        return ClassRecord(key, spelt, superclass, loader, parts[2], parts[1], first_static, signers, domain)

    def _root(self, tag: int, position: int) -> Root:
        return Root(tag, *(*self._outline.unpack(ROOT_FORMS.get(tag, "#"), position), 0, 0)[:3])

    def _traces(self) -> list[Trace]:
        outline, places, traces = self._outline, {}, []
        for key, method, signature, source, serial, line in self._each(f.FRAME, "####Ii"):
            places[key], owner = len(self.frames), self._by_serial.get(serial, 0)
            texts = self._text(method), self._text(signature), outline.text(source) or ""
            self.frames.append(FrameRecord(*texts, owner, self._names.get(owner, "<unknown>"), line))
        unknown = len(self.frames)
        self.frames.append(FrameRecord("<unknown>", "()V", "", 0, "<unknown>", 0))
        for record in (record for record in outline.records[f.TRACE] if len(record) >= 12):
            serial, thread, count = outline.unpack("III", record.start)
            keys = outline.unpack(f"{min(count, (len(record) - 12) // outline.id_size)}#", record.start + 12)
            self._unnamed += sum(key not in places for key in keys) + (len(keys) < count)
            traces.append(Trace(serial, thread, [places.get(key, unknown) for key in keys]))
        return traces

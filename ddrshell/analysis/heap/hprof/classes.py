"""Classes, and the made-up arrays that stand for references which no field holds."""

import struct
from collections.abc import Iterable, Sequence

import numpy as np

from ddrshell.analysis.heap.hprof import format as f
from ddrshell.analysis.heap.hprof.contents import DumpedObjects, InstanceFormat
from ddrshell.analysis.heap.kernels.encoding import NO_TRACE
from ddrshell.model.classes import JavaClass, JavaField
from ddrshell.model.objects import Slot
from ddrshell.plumbing.progress import progress

# The arrays have a class of their own, so that no real class's count changes.
HELD_CLASS = "[Lddrshell/HeldByVm;"
HELD_FIELD = "<held by VM>"
SPACING = 256  # Readers infer the alignment of objects, and the size of a reference, from the gaps between ids.


def shown_name(field: JavaField | None) -> str:
    if field is None:
        return HELD_FIELD
    return f"<{field.name}>" if field.hidden else field.name


class HeldByVm:
    """Makes the arrays that stand for the VM's references. Their ids lie past the heap's end."""

    def __init__(self, contents: DumpedObjects) -> None:
        self._contents = contents
        self.class_id = (max(part.stop for part in contents.index.layout.in_use) + SPACING) & -SPACING
        self._next = self.class_id + SPACING
        self.records: list[bytes] = []

    def array_for(self, holder: int, shown: Iterable[int] = ()) -> int:
        """Return the id of a new array of what the VM keeps for the holder, less what is shown; 0 if that is all."""
        references, problems = self._contents.references.unstored(holder)
        self._contents.doubtful |= bool(problems)
        targets = {reference.object for reference in references}.difference(shown, [holder])
        ids = self._contents.ids(sorted(targets)) if targets else np.zeros(0, np.int64)
        data = ids[ids != 0].astype(">i8").tobytes()
        if not data:
            return 0
        made, self._next = self._next, (self._next + len(data) + 2 * SPACING) & -SPACING
        self.records.append(f.array_header(made, len(data) // f.ID_SIZE, "L", self.class_id) + data)
        return made


class ClassRecords:
    def __init__(self, contents: DumpedObjects, strings: f.StringIds, held: HeldByVm) -> None:
        self._contents, self._strings, self._held = contents, strings, held
        self._serials: dict[JavaClass, int] = {}
        self.loads: list[bytes] = []
        self.dumps: list[bytes] = []
        with progress("Reading classes", len(contents.formats)) as show:
            for java_class, form in contents.formats.items():
                self.dumps.append(self._dump(java_class, form))
                show(self.serial(java_class))
        self._load(held.class_id, HELD_CLASS)
        top = next((java_class.mirror for java_class in contents.formats), 0)
        self.dumps.append(self._record(held.class_id, top, 0, [], InstanceFormat([], [], 0)))

    def serial(self, java_class: JavaClass) -> int:
        if java_class not in self._serials:
            self._serials[java_class] = self._load(java_class.mirror, f.internal_name(java_class.name))
        return self._serials[java_class]

    def _load(self, class_id: int, name: str) -> int:
        serial = len(self.loads) + 1
        self.loads.append(f.record(f.LOAD_CLASS, struct.pack(">IQIQ", serial, class_id, NO_TRACE, self._strings[name])))
        return serial

    def _dump(self, java_class: JavaClass, form: InstanceFormat) -> bytes:
        contents, objects, mirror = self._contents, self._contents.vm.objects, java_class.mirror
        statics: list[tuple[str, int, bytes]] = []
        references: list[tuple[str, int]] = []
        loader = 0
        with contents.vm.problems.guard(f"the class {java_class.name}"):
            loader = java_class.loader
            for field in java_class.static_fields:
                slot = objects.static_slot(field)
                if field.is_reference:
                    references.append((field.name, contents.target(slot)))
                else:
                    size = objects.slot_size(slot)
                    value = objects.memory.integer(slot.address, size).to_bytes(size, "big")
                    statics.append((field.name, f.type_code(field.signature), value))
            # The format has no place for the fields of the Class object itself.
            for field in objects.class_of(mirror).instance_fields:
                target = field.is_reference and contents.target(Slot(mirror + field.offset, field.signature))
                if target and target != loader:
                    references.append((f"<{field.name}>", target))
        targets = [loader, *(target for _, target in references)]
        loader, *ids = contents.ids(targets).tolist()
        statics += [(name, f.OBJECT, struct.pack(">Q", one)) for (name, _), one in zip(references, ids, strict=True)]
        if held := self._held.array_for(mirror, targets):
            statics.append((HELD_FIELD, f.OBJECT, struct.pack(">Q", held)))
        parent = java_class.superclass
        return self._record(mirror, parent.mirror if parent else 0, loader, statics, form)

    def _record(
        self, class_id: int, parent: int, loader: int, statics: Sequence[tuple[str, int, bytes]], form: InstanceFormat
    ) -> bytes:
        strings = self._strings
        # The zeros are its signers, its protection domain, two reserved ids and the size of its constant pool.
        parts = [struct.pack(">BQIQQ32xI2x", f.CLASS_DUMP, class_id, NO_TRACE, parent, loader, form.length)]
        parts.append(struct.pack(">H", len(statics)))
        parts += [struct.pack(">QB", strings[name], code) + value for name, code, value in statics]
        parts.append(struct.pack(">H", len(form.declared)))
        for field in form.declared:
            parts.append(struct.pack(">QB", strings[shown_name(field)], f.type_code(field.signature if field else "L")))
        return b"".join(parts)

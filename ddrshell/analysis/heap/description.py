"""Turns a backend's description of its heap into the kernels' tables, and adds each class as it is met."""

import struct
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from threading import RLock

import numpy as np

from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.columns import Tables
from ddrshell.analysis.heap.mapped_areas import area_rows, pointer_to, range_rows
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.model.bulk import BulkReader
from ddrshell.model.classes import JavaClass, JavaField
from ddrshell.model.heap_shape import (
    MAX_COUNT,
    Colouring,
    HeaderForwarding,
    ListedHeap,
    ObjectList,
    Relocation,
    SizeRule,
)
from ddrshell.model.services import Service
from ddrshell.model.signatures import is_reference
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import Damaged, ShellError

MAX_FIELDS = 1 << 25
MAX_INSTANCE = 1 << 24
TABLE_BYTES = 8 * c.MAX_CLASSES * c.RULE_COLUMNS + 4 * MAX_FIELDS
MANY_CLASSES = 1200  # Past this, it takes longer to stop a kernel at each class than to learn them all.
MAX_SIZE = (1 << (32 + c.SIZE_SHIFT)) - 1
U64 = (1 << 64) - 1
REFERENCE = "java.lang.ref.Reference"
WEAK_FIELDS = ("referent", "discovered")  # The second links references while a collector works on them.
NEW_ROW = struct.Struct(f"={8 * c.KEY}sQ{8 * (c.QUICK_BASE - c.KEY - 1)}x16s")  # a SizeRule, the key, the quick rule
NO_COLOURS = Colouring(0, {}, False, 0, 0, 0, ())
NO_FORWARDING = HeaderForwarding(0, 0, ())


def signed(value: int) -> int:
    return ((value + (1 << 63)) & U64) - (1 << 63)


def is_weak(field: JavaField) -> bool:
    return field.name in WEAK_FIELDS and field.declared_in.name == REFERENCE


def reference_fields(java_class: JavaClass) -> list[JavaField]:
    """Return the fields of an instance that are references, the weak ones first."""
    return sorted((field for field in java_class.instance_fields if field.is_reference), key=is_weak, reverse=True)


class HeapLayout:
    """The kernels' tables, with `classes[row]` for each row. Threads hold `lock` to touch them or the VM's model."""

    def __init__(self, vm: Vm) -> None:
        scratch.require_start(TABLE_BYTES)
        self.vm, self.shape = vm, vm.heap_shape
        self.lock = RLock()
        self.classes: dict[int, JavaClass] = {}
        self._rows_by_key: dict[int, int] = {}
        self._rules: dict[tuple[SizeRule, bool], tuple[bytes, bytes]] = {}
        self._fields_used = 0
        self._copies: list[bytes] = []  # The tables point into them.
        self.in_use = [range(space.start, space.end) for space in self.shape.spaces() if space.used != 0]
        process = vm.get(Service.PROCESS)
        areas, self.bitmap_words = area_rows(vm.memory, self.in_use, process.modules.starts if process else ())
        self.reader = BulkReader(vm.objects, self.shape)
        header, reference = self.reader.header, self.reader.reference
        if header.alignment.bit_count() != 1 or not 8 <= header.alignment <= 256:
            raise Damaged(f"objects cannot be aligned to {header.alignment} bytes")
        colouring, forwarding = reference.colouring or NO_COLOURS, reference.forwarding or NO_FORWARDING
        self.tables = Tables(
            areas,
            scratch.sparse_zeros((1 << c.SLOT_BITS,), np.int32),
            scratch.sparse_zeros((c.MAX_CLASSES, c.RULE_COLUMNS), np.int64),
            scratch.sparse_zeros((MAX_FIELDS,), np.int32),
            **{name: signed(value) for name, value in header._asdict().items()},
            reference_size=reference.size,
            reference_base=signed(reference.base),
            reference_shift=reference.shift & 63,
            colours=_colour_rows(colouring),
            colour_shift=colouring.bits_shift,
            null_bits=signed(0xFFFF << colouring.bits_shift) if colouring.coloured_null else 0,
            offset_base=signed(colouring.offset_base),
            offset_max=signed(colouring.offset_max),
            address_base=signed(colouring.view),
            relocations=self._relocation_rows(colouring.relocations),
            forwarded_mask=signed(forwarding.tag_mask),
            forwarded_value=signed(forwarding.tag_value),
            forwarded_sources=range_rows(forwarding.sources),
            swaps=(1,) if vm.memory.order.is_foreign else (),
        )
        self._slot_view, self._rule_view = self.tables.slots.data, self.tables.rules.data  # numpy is slow to make them.
        self.listed = self.shape if isinstance(self.shape, ListedHeap) else None
        if self.listed:
            self.classes.update(self.listed.classes)
        self.object_list = self._object_list()
        if self.object_list is None:
            vm.memory.prepare_all()  # With a list, only those who read objects' bytes prepare them.

    def _object_list(self) -> ObjectList | None:
        """Return the backend's list, with its classes added. Those that are damaged take a walk, which reports them."""
        if (listed := self.shape.object_list()) is None:
            return None
        try:
            for java_class in listed.classes.values():
                self._checked_rule(java_class, self.shape.size_rule(java_class))
        except Damaged:
            return None
        for key, java_class in listed.classes.items():
            self._add(java_class, key)
        return listed

    def key_at(self, address: int) -> int:
        """Return the bits of an object's header that name its class."""
        t = self.tables
        return (self.vm.memory.integer(address + t.class_offset, t.class_size) >> t.class_shift) & t.class_mask & U64

    def learn(self, address: int) -> int:
        """Return the row of an object's class, adding it if need be. Raise Damaged if the header names no class."""
        key = self.key_at(address)
        if key in self._rows_by_key:
            return self._rows_by_key[key]
        row = self._add(self.vm.objects.class_of(address), key)
        if row == MANY_CLASSES:
            self._learn_all()
        return row

    def describe(self, row: int, ask_vm: bool = False) -> None:
        """Tell the kernels where a class's instances have their references."""
        t, java_class = self.tables, self.classes[row]
        rule = t.rules[row].data
        rule[c.DESCRIBED], rule[c.ASK_VM] = 1, ask_vm
        if java_class.element_signature is not None:
            rule[c.HAS_ELEMENTS] = is_reference(java_class.element_signature) and rule[c.SCALE] == t.reference_size
            return
        fields = reference_fields(java_class)
        if not fields:
            return
        size = rule[c.BASE] or java_class.instance_size or 0
        if stray := [field for field in fields if not 0 <= field.offset <= size - t.reference_size]:
            where = f"{java_class.name}.{stray[0].name} is at offset {stray[0].offset}"
            raise Damaged(f"{where}, outside the object's {size} bytes", java_class.address)
        first, stop = self._fields_used, self._fields_used + len(fields)
        if stop > MAX_FIELDS:
            raise ShellError(f"the heap's classes have more than {MAX_FIELDS:,} reference fields")
        offsets = [field.offset for field in fields]
        t.field_offsets[first:stop], self._fields_used = offsets, stop
        rule[c.FIRST_FIELD], rule[c.FIELDS], rule[c.WEAK_FIELDS] = first, len(fields), sum(map(is_weak, fields))
        rule[c.MIN_LENGTH] = max(offsets) + t.reference_size

    def describe_many(self, rows: Array) -> Array:
        """Describe many classes at once, except those that need `ASK_VM`. Return whether each row is done."""
        t, in_bulk = self.tables, self.shape.reference_offsets([self.classes[row] for row in rows.tolist()])
        if in_bulk is None or self._fields_used + len(in_bulk.offsets) > MAX_FIELDS:
            return np.zeros(len(rows), np.bool_)
        is_done, holders, offsets = in_bulk
        first, ends = self._fields_used, offsets + t.reference_size
        is_done[holders[ends > t.rules[rows[holders], c.BASE]]] = False  # As for Class objects, whose size varies.
        t.field_offsets[first : first + len(offsets)], self._fields_used = offsets, first + len(offsets)
        counts, lengths = np.bincount(holders, minlength=len(rows)), np.zeros(len(rows), np.int64)
        np.maximum.at(lengths, holders, ends)
        columns = {c.FIRST_FIELD: first + np.cumsum(counts) - counts, c.FIELDS: counts, c.MIN_LENGTH: lengths}
        for column, values in columns.items():
            t.rules[rows[is_done], column] = values[is_done]
        t.rules[rows[is_done], c.DESCRIBED] = 1
        return is_done

    def by_class(self, value_of: Callable[[JavaClass], int], kind: type) -> Array:
        """Return an array that has `value_of(java_class)` at each class's row."""
        values = [0] * (len(self.classes) + 1)
        for row, java_class in self.classes.items():
            try:
                values[row] = value_of(java_class)
            except Damaged as damage:
                self.vm.problems.report(f"the class {java_class.name}: {damage}", damage.address)
        return np.array(values, kind)

    def arrays(self) -> dict[str, Array]:
        """Return the heap's areas and its classes' layouts as arrays to cache, which `restore` reads back."""
        t, addresses = self.tables, [signed(each.address) for each in self.classes.values()]
        return {
            "areas": t.areas[:, [c.START, c.END, c.FIRST_BIT]].copy(),
            "classes": np.array(addresses, np.int64),
            "rules": t.rules[: len(addresses) + 1],
            "field_offsets": t.field_offsets[: self._fields_used],
        }

    def restore(self, arrays: Mapping[str, Array]) -> bool:
        """Take over what `arrays` gave. Return False, with no change, if other parts of the heap can now be read."""
        t, rules, offsets = self.tables, arrays["rules"], arrays["field_offsets"]
        if self.listed:
            return True
        if not np.array_equal(self.arrays()["areas"], arrays["areas"]):
            return False
        try:
            classes = [self.vm.classes.at(address & U64) for address in arrays["classes"].tolist()]
        except Damaged:
            return False
        t.rules[: len(rules)], t.field_offsets[: len(offsets)], self._fields_used = rules, offsets, len(offsets)
        for java_class, key in zip(classes, rules[1:, c.KEY].tolist(), strict=True):
            if key & U64 not in self._rows_by_key:
                self._enter(java_class, key & U64)
        return True

    def _learn_all(self) -> None:
        ignored = suppress(Damaged)  # It matters only once one of the class's objects is met.
        with self.vm.problems.held_back():
            for java_class in self.vm.classes.all():
                with ignored:
                    key = self.shape.class_key(java_class)
                    if key is not None and key not in self._rows_by_key:
                        self._add(java_class, key)

    def _add(self, java_class: JavaClass, key: int) -> int:
        kind = self.shape.size_rule(java_class), java_class.is_array
        if (packed := self._rules.get(kind)) is None:
            rule = self._checked_rule(java_class, kind[0])
            quick = self._quick_rule(java_class, rule)
            packed = self._rules[kind] = np.array(rule, np.int64).tobytes(), np.array(quick, np.int64).tobytes()
        row, (sizes, quick_sizes) = len(self.classes) + 1, packed
        if row >= c.MAX_CLASSES:
            raise ShellError(f"the heap has objects of more than {c.MAX_CLASSES - 1:,} classes")
        NEW_ROW.pack_into(self._rule_view, 8 * c.RULE_COLUMNS * row, sizes, key, quick_sizes)
        return self._enter(java_class, key)  # Other threads are reading the tables, so the slot is written last.

    def _enter(self, java_class: JavaClass, key: int) -> int:
        row, slots = len(self.classes) + 1, self._slot_view
        self.classes[row], self._rows_by_key[key] = java_class, row
        slot = ((key * c.HASH_FACTOR) & U64) >> (64 - c.SLOT_BITS)
        while slots[slot]:
            slot = (slot + 1) % len(slots)
        slots[slot] = row
        return row

    def irregular_size(self, address: int) -> int:
        size = self.vm.objects.size_of(address)
        if not 0 < size <= min(sum(part.stop - part.start for part in self.in_use), MAX_SIZE):
            raise Damaged(f"the object at {address:#x} has {size:,} bytes, which the heap cannot hold", address)
        return size

    def bit_of(self, address: int) -> int | None:
        areas = self.tables.areas
        area = int(np.searchsorted(areas[:, c.START], address, "right")) - 1
        if area < 0 or address >= areas[area, c.END]:
            return None
        return int(areas[area, c.FIRST_BIT] + (address - areas[area, c.START]) // 8)

    def _checked_rule(self, java_class: JavaClass, rule: SizeRule) -> SizeRule:
        small = all(0 <= value <= MAX_INSTANCE for value in rule._replace(largest_count=0, hash_offset=0))
        if not small or not (rule.base or rule.scale):
            raise Damaged(f"the size of a {java_class.name} makes no sense: {rule.base:,} bytes", java_class.address)
        return rule._replace(
            largest_count=max(min(rule.largest_count, MAX_COUNT), 0),
            hash_offset=rule.hash_offset if 0 <= rule.hash_offset <= MAX_INSTANCE else 0,
        )

    def _quick_rule(self, java_class: JavaClass, rule: SizeRule) -> tuple[int, int]:
        t = self.tables
        in_header = max(rule.count_offset + 4, t.class_offset + 8) <= c.QUICK_HEADER and not rule.count_offset % 4
        if (
            not in_header
            or rule.counted_base
            or (rule.scale and not (java_class.is_array and rule.base + t.alignment >= t.min_size))
        ):
            return 0, 0
        base = rule.base if rule.scale else max(rule.base, t.min_size)
        return base + t.alignment - 1, rule.largest_count * rule.scale + 1

    def _relocation_rows(self, sets: Sequence[Sequence[Relocation]]) -> Array:
        rows = []
        for number, pages in enumerate(sets):
            for page in sorted(pages):
                pointer, length, retained = 0, 0, False
                with self.vm.problems.guard("a forwarding table"):
                    pointer, length, retained = self._pointer(page.table, page.length * 8), page.length, page.retained
                usable = page._replace(table=pointer, length=length, retained=retained)
                rows.append([signed(value) for value in (*usable, (number << c.SET_SHIFT) | page.start)])
        return np.array(rows, np.int64).reshape(-1, c.SET_KEY + 1)

    def _pointer(self, address: int, size: int) -> int:
        pieces = list(self.vm.memory.pieces(address, size))
        if len(pieces) == 1:
            return pointer_to(pieces[0].buffer) + pieces[0].offset
        self._copies.append(self.vm.memory.read(address, size))
        return pointer_to(self._copies[-1])


def _colour_rows(colouring: Colouring) -> Array:
    rows = np.full((1 << 16 if colouring.colours else 0, 2), -1, np.int8)
    for bits, colour in colouring.colours.items():
        rows[bits] = colour.shift, sum(1 << number for number in colour.missed)
    return rows

"""Where a class's fields lie. The VM stores no offsets, so they are worked out and then confirmed.

After the superclass's fields come the 8-byte values, the references, then everything else at 4 bytes each, with
the VM's hidden fields last in each group. One 4-byte value may instead fill a gap that alignment left earlier.

Source: vm/resolvefield.cpp and vm/ObjectFieldInfo.hpp, OpenJ9 0.46 to 0.59.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, count
from typing import TYPE_CHECKING, Literal, NamedTuple

from ddrshell.arch.byte_order import BIG
from ddrshell.backends.openj9.classes.rom import CLASS_FILE_MODIFIERS, Rom, RomField, utf8
from ddrshell.backends.openj9.numbers import aligned, set_bits
from ddrshell.backends.openj9.structures import reference_size
from ddrshell.layout.types import Struct
from ddrshell.model.classes import STATIC, JavaField
from ddrshell.model.signatures import PRIMITIVE_SIZES, is_reference
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.openj9.classes.service import OpenJ9Class

Group = Literal["double", "reference", "single"]
GROUPS: tuple[Group, ...] = ("double", "reference", "single")
STATIC_GROUPS: tuple[Group, ...] = ("reference", "single", "double")
GAP = 4
DESCRIPTION_BITS = 64


class FieldPlan(NamedTuple):
    """Where the fields of one class go. Offsets and sizes count from the object's address."""

    start: int  # of the first group
    backfill: int | None  # a gap for one of this class's fields
    end: int
    gap_left: int | None  # for a subclass, or for the identity hash


def _group(field: RomField | JavaField) -> Group:
    if is_reference(field.signature):
        return "reference"
    return "double" if field.signature in ("J", "D") else "single"


class FieldLayout:
    def __init__(self, java_vm: Struct, rom: Rom) -> None:
        self.java_vm, self.rom, self.memory, self.header = java_vm, rom, rom.memory, reference_size(java_vm)
        self.sizes: dict[Group, int] = {"double": WORD, "reference": self.header, "single": GAP}

    def fields(self, owner: "OpenJ9Class") -> list[JavaField]:
        """Return a class's own fields in declaration order, then the hidden ones."""
        declared = list(self.rom.fields(owner.rom_class))
        hidden = list(self._hidden(owner)) if owner.has_instances else []
        instance = [field for field in declared if not field.modifiers & STATIC]
        statics = self._static_offsets(owner, [field for field in declared if field.modifiers & STATIC])
        offsets = iter(self._instance_offsets(owner, instance, hidden) if owner.has_instances or instance else ())
        fields = []
        for name, signature, flags in declared:
            offset = next(statics if flags & STATIC else offsets)
            fields.append(JavaField(name, signature, owner, offset, flags & CLASS_FILE_MODIFIERS))
        fields += hidden
        if owner.has_instances:
            self._confirm_references(owner, [field for field in fields if not field.is_static])
        return list(map(self._narrowed, fields)) if self.memory.order is BIG else fields

    def _narrowed(self, field: JavaField) -> JavaField:
        """Return a field at the offset of its own bytes. A primitive narrower than an int is stored as one."""
        size = min(PRIMITIVE_SIZES.get(field.signature, GAP), GAP)
        return replace(field, offset=field.offset + BIG.low_part(size, of=GAP))

    @cached_property
    def _hidden_by_class(self) -> dict[str, list[tuple[RomField, int]]]:
        added: dict[str, list[tuple[RomField, int]]] = {}
        for entry in self.java_vm.follow("hiddenInstanceFields", as_type="J9HiddenInstanceField").linked("next"):
            name = utf8(self.memory, entry["className"])
            added.setdefault(name, []).append((self.rom.field(entry["shape"]), entry["fieldOffset"]))
        return added

    def _hidden(self, owner: "OpenJ9Class") -> Iterator[JavaField]:
        """Yield the fields that the VM added. Unlike declared fields, these have their offsets on record."""
        parent, java_vm = owner.superclass, self.java_vm
        hidden = list(self._hidden_by_class.get(owner.rom_name, ()))
        if owner.lock_offset is not None and owner.lock_offset != (parent and parent.lock_offset):
            hidden.append((self.rom.field(java_vm["hiddenLockwordFieldShape"]), owner.lock_offset))
        link = owner.view["finalizeLinkOffset"]
        if link and not (parent and parent.view["finalizeLinkOffset"]):
            hidden.append((self.rom.field(java_vm["hiddenFinalizeLinkFieldShape"]), link))
        for field, offset in hidden:
            yield JavaField(field.name, field.signature, owner, offset, 0, hidden=True)

    def _static_offsets(self, owner: "OpenJ9Class", fields: Sequence[RomField]) -> Iterator[int]:
        """Yield the offset of each static field. Each takes a whole word."""
        counts = Counter(map(_group, fields))
        stated = [owner.rom_class[f"{kind}StaticCount"] for kind in ("object", "singleScalar", "doubleScalar")]
        _confirm(owner, "static field counts", [counts[group] for group in STATIC_GROUPS], stated)
        slots = dict(zip(STATIC_GROUPS, map(count, accumulate(stated, initial=0)), strict=False))
        yield from (WORD * next(slots[_group(field)]) for field in fields)

    def _inherited(self, owner: "OpenJ9Class") -> tuple[int, int | None]:
        """Return where the superclass's fields end, and the gap that they leave."""
        parent = owner.superclass
        # A direct subclass of Object need not keep its lock word.
        if parent is None or (parent.superclass is None and owner.lock_offset != parent.lock_offset):
            return self.header, None
        end, gap = parent.unaligned_size, parent.view["backfillOffset"]
        return end, None if gap == end else gap

    def _bytes(self, counts: Counter[Group]) -> int:
        return sum(self.sizes[group] * number for group, number in counts.items())

    def _plan(self, owner: "OpenJ9Class", counts: Counter[Group]) -> FieldPlan:
        start, gap = self._inherited(owner)
        if start % WORD and any(self.sizes[group] == WORD for group in counts):
            start, gap = start + GAP, start
        end, backfill = start + self._bytes(counts), None
        if gap is not None and any(self.sizes[group] == GAP for group in counts):
            end, backfill, gap = end - GAP, gap, None
        return FieldPlan(start, backfill, end + GAP, end) if end % WORD else FieldPlan(start, backfill, end, gap)

    def _contended_plan(self, owner: "OpenJ9Class", declared: Counter[Group], hidden: Counter[Group]) -> FieldPlan:
        """Return the plan of a @Contended class, whose declared fields get cache lines of their own."""
        line = self.java_vm["dCacheLineSize"]
        start = ((self._inherited(owner)[0] + self._bytes(hidden)) & -WORD) + line
        return FieldPlan(start, None, aligned(start + self._bytes(declared), line), None)

    def _instance_offsets(
        self, owner: "OpenJ9Class", fields: Sequence[RomField], hidden: Sequence[JavaField]
    ) -> list[int]:
        groups = [_group(field) for field in fields]
        counts, hidden_counts = Counter(groups), Counter(map(_group, hidden))
        contended = owner.rom_class["extraModifiers"] & self.rom.access_flag("J9AccClassIsContended")
        if contended and self.java_vm["dCacheLineSize"]:
            plan = self._contended_plan(owner, counts, hidden_counts)
        else:
            counts += hidden_counts
            plan = self._plan(owner, counts)
        _confirm(owner, "instance size", plan.end, owner.unaligned_size)
        _confirm(owner, "back-fill offset", plan.gap_left or plan.end, owner.view["backfillOffset"])

        filler = None
        if plan.backfill is not None:
            filler = next((groups.index(g) for g in reversed(GROUPS) if g in groups and self.sizes[g] == GAP), None)
        if filler is not None:
            counts[groups[filler]] -= 1
        starts = accumulate((counts[group] * self.sizes[group] for group in GROUPS), initial=plan.start)
        cursors = {group: count(start, self.sizes[group]) for group, start in zip(GROUPS, starts, strict=False)}
        offsets = [next(cursors[group]) for index, group in enumerate(groups) if index != filler]
        if filler is not None and plan.backfill is not None:
            offsets.insert(filler, plan.backfill)
        _confirm(owner, "offsets shared with hidden fields", [f.offset for f in hidden if f.offset in offsets], [])
        return offsets

    def _confirm_references(self, owner: "OpenJ9Class", fields: Iterable[JavaField]) -> None:
        """Raise Damaged unless the collector's map of the class is the superclass's plus these references."""
        inherited = self.reference_offsets(owner.superclass) if owner.superclass else []
        computed = sorted(inherited + [field.offset for field in fields if field.is_reference])
        _confirm(owner, "reference offsets", computed, self.reference_offsets(owner))

    def reference_offsets(self, owner: "OpenJ9Class") -> list[int]:
        """Return the offsets in the collector's bitmap, which a small class holds in place of the pointer."""
        size = self.sizes["reference"]
        slots = (owner.unaligned_size - self.header) // size
        word = owner.view["instanceDescription"]
        words: Sequence[int] = [word >> 1]
        if slots and not word & 1:
            words = self.memory.words(word, aligned(slots, DESCRIPTION_BITS) // DESCRIPTION_BITS)
        marked = (DESCRIPTION_BITS * index + bit for index, bits in enumerate(words) for bit in set_bits(bits))
        return [self.header + slot * size for slot in marked if slot < slots]


def _confirm(owner: "OpenJ9Class", what: str, computed: object, recorded: object) -> None:
    if computed != recorded:
        message = f"the fields of {owner.name} at {owner.address:#x} give {computed} as its {what}"
        raise Damaged(f"{message}, but the VM has {recorded}", owner.address)

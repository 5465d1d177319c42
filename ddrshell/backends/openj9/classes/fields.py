"""Where a class's fields lie. The VM stores no offsets, so they are worked out and then confirmed.

After the superclass's fields come the 8-byte values, the references, then everything else at 4 bytes each, with
the VM's hidden fields last in each group. One 4-byte value may instead fill a gap that alignment left earlier.

Source: vm/resolvefield.cpp and vm/ObjectFieldInfo.hpp, OpenJ9 0.46 to 0.59.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from ddrshell.arch.byte_order import BIG
from ddrshell.backends.openj9.classes.rom import CLASS_FILE_MODIFIERS, Rom, RomField, aligned, utf8
from ddrshell.model.classes import STATIC, JavaField
from ddrshell.model.signatures import PRIMITIVE_SIZES, is_reference
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import chain
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.openj9.classes.service import OpenJ9Class
    from ddrshell.backends.openj9.vm import OpenJ9

Group = Literal["double", "reference", "single"]
GROUPS: tuple[Group, ...] = ("double", "reference", "single")
STATIC_GROUPS: tuple[Group, ...] = ("reference", "single", "double")
GAP = 4
DESCRIPTION_BITS = 64


class Plan(NamedTuple):
    """Offsets and sizes count from the object's address."""

    start: int  # of the first group
    backfill: int | None  # a gap for one of this class's fields
    end: int
    gap_left: int | None  # for a subclass, or for the identity hash


def _group(field: RomField | JavaField) -> Group:
    return "reference" if is_reference(field.signature) else "double" if field.signature in ("J", "D") else "single"


class FieldLayout:
    def __init__(self, vm: "OpenJ9", rom: Rom) -> None:
        self.vm, self.rom = vm, rom
        self.header = vm.reference_size
        self.sizes: dict[Group, int] = {"double": WORD, "reference": vm.reference_size, "single": GAP}

    def fields(self, owner: "OpenJ9Class") -> list[JavaField]:
        """In declaration order, then the hidden ones."""
        declared = list(self.rom.fields(owner.rom_class))
        hidden = list(self._hidden(owner)) if owner.has_instances else []
        instance = [field for field in declared if not field.modifiers & STATIC]
        statics = self._static_offsets(owner, [field for field in declared if field.modifiers & STATIC])
        offsets = iter(self._instance_offsets(owner, instance, hidden) if owner.has_instances or instance else ())
        fields = [
            JavaField(
                name, signature, owner, next(statics if flags & STATIC else offsets), flags & CLASS_FILE_MODIFIERS
            )
            for name, signature, flags in declared
        ] + hidden
        if owner.has_instances:
            self._confirm_references(owner, [field for field in fields if not field.is_static])
        return list(map(self._at_its_bytes, fields)) if self.vm.memory.order is BIG else fields

    def _at_its_bytes(self, field: JavaField) -> JavaField:
        """A primitive that is narrower than an int is stored as one."""
        size = min(PRIMITIVE_SIZES.get(field.signature, GAP), GAP)
        return replace(field, offset=field.offset + BIG.low_part(size, of=GAP))

    @cached_property
    def _added_by_name(self) -> dict[str, list[tuple[RomField, int]]]:
        added: dict[str, list[tuple[RomField, int]]] = {}
        view = self.vm.types.view
        for address in chain(
            self.vm.java_vm["hiddenInstanceFields"], lambda a: view("J9HiddenInstanceField", a)["next"]
        ):
            entry = view("J9HiddenInstanceField", address)
            name = utf8(self.vm.memory, entry["className"])
            added.setdefault(name, []).append((self.rom.field(entry["shape"]), entry["fieldOffset"]))
        return added

    def _hidden(self, owner: "OpenJ9Class") -> Iterator[JavaField]:
        """Unlike declared fields, these have their offsets on record."""
        parent, java_vm = owner.superclass, self.vm.java_vm
        found = list(self._added_by_name.get(owner.rom_name, ()))
        if owner.lock_offset is not None and owner.lock_offset != (parent and parent.lock_offset):
            found.append((self.rom.field(java_vm["hiddenLockwordFieldShape"]), owner.lock_offset))
        link = owner.view["finalizeLinkOffset"]
        if link and not (parent and parent.view["finalizeLinkOffset"]):
            found.append((self.rom.field(java_vm["hiddenFinalizeLinkFieldShape"]), link))
        for field, offset in found:
            yield JavaField(field.name, field.signature, owner, offset, 0, hidden=True)

    def _static_offsets(self, owner: "OpenJ9Class", fields: Sequence[RomField]) -> Iterator[int]:
        """Each takes a whole word."""
        counts = Counter(map(_group, fields))
        stated = [owner.rom_class[f"{kind}StaticCount"] for kind in ("object", "singleScalar", "doubleScalar")]
        _confirm(owner, "static field counts", [counts[group] for group in STATIC_GROUPS], stated)
        cursors = dict(zip(STATIC_GROUPS, (0, stated[0], stated[0] + stated[1]), strict=True))
        for field in fields:
            yield cursors[_group(field)] * WORD
            cursors[_group(field)] += 1

    def _inherited(self, owner: "OpenJ9Class") -> tuple[int, int | None]:
        """Where the superclass's fields end, and the gap that they leave."""
        parent = owner.superclass
        # A direct subclass of Object need not keep its lock word.
        if parent is None or (parent.superclass is None and owner.lock_offset != parent.lock_offset):
            return self.header, None
        end, gap = parent.unaligned_size, parent.view["backfillOffset"]
        return end, None if gap == end else gap

    def _bytes(self, counts: Counter[Group]) -> int:
        return sum(self.sizes[group] * count for group, count in counts.items())

    def _plan(self, owner: "OpenJ9Class", counts: Counter[Group]) -> Plan:
        start, gap = self._inherited(owner)
        if start % WORD and any(self.sizes[group] == WORD for group in counts):
            start, gap = start + GAP, start
        end, backfill = start + self._bytes(counts), None
        if gap is not None and any(self.sizes[group] == GAP for group in counts):
            end, backfill, gap = end - GAP, gap, None
        return Plan(start, backfill, end + GAP, end) if end % WORD else Plan(start, backfill, end, gap)

    def _contended_plan(self, owner: "OpenJ9Class", declared: Counter[Group], hidden: Counter[Group]) -> Plan:
        """@Contended gives the declared fields cache lines of their own."""
        line = self.vm.java_vm["dCacheLineSize"]
        start = ((self._inherited(owner)[0] + self._bytes(hidden)) & -WORD) + line
        return Plan(start, None, aligned(start + self._bytes(declared), line), None)

    def _instance_offsets(
        self, owner: "OpenJ9Class", fields: Sequence[RomField], hidden: Sequence[JavaField]
    ) -> list[int]:
        groups = [_group(field) for field in fields]
        counts, hidden_counts = Counter(groups), Counter(map(_group, hidden))
        contended = owner.rom_class["extraModifiers"] & self.rom.access_flag("J9AccClassIsContended")
        if contended and self.vm.java_vm["dCacheLineSize"]:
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
        cursors, offset = {}, plan.start
        for group in GROUPS:
            cursors[group] = offset
            offset += counts[group] * self.sizes[group]
        offsets = []
        for index, group in enumerate(groups):
            if index == filler and plan.backfill is not None:
                offsets.append(plan.backfill)
            else:
                offsets.append(cursors[group])
                cursors[group] += self.sizes[group]
        _confirm(owner, "offsets shared with hidden fields", [f.offset for f in hidden if f.offset in offsets], [])
        return offsets

    def _confirm_references(self, owner: "OpenJ9Class", fields: Iterable[JavaField]) -> None:
        """The collector's map of the class must be the superclass's, plus exactly our references."""
        inherited = self.reference_offsets(owner.superclass) if owner.superclass else []
        computed = sorted(inherited + [field.offset for field in fields if field.is_reference])
        _confirm(owner, "reference offsets", computed, self.reference_offsets(owner))

    def reference_offsets(self, owner: "OpenJ9Class") -> list[int]:
        """From the collector's bitmap, which a small class holds in place of the pointer to it."""
        size = self.sizes["reference"]
        slots = (owner.unaligned_size - self.header) // size
        word = owner.view["instanceDescription"]
        if word & 1 or not slots:
            bitmap = word >> 1
        else:
            words = self.vm.memory.words(word, aligned(slots, DESCRIPTION_BITS) // DESCRIPTION_BITS)
            return [self.header + slot * size for slot in range(slots) if (words[slot >> 6] >> (slot & 63)) & 1]
        return [self.header + slot * size for slot in range(slots) if (bitmap >> slot) & 1]


def _confirm(owner: "OpenJ9Class", what: str, computed: object, recorded: object) -> None:
    if computed != recorded:
        message = f"the fields of {owner.name} at {owner.address:#x} give {computed} as its {what}"
        raise Damaged(f"{message}, but the VM has {recorded}", owner.address)

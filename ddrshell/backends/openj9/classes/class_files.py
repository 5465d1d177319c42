"""OpenJ9's ROM classes, constant pools and virtual tables.

Source: vm/createramclass.cpp, and JIT_VTABLE_START_ADDRESS in oti/j9.h, OpenJ9 0.46 to 0.60.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from ddrshell.backends.openj9.classes.methods import OpenJ9Method
from ddrshell.backends.openj9.classes.ram_pool import RamPool
from ddrshell.backends.openj9.classes.rom import MAX_MEMBERS
from ddrshell.backends.openj9.classes.rom_classes import RomClass, rom_classes, rom_segments
from ddrshell.backends.openj9.classes.rom_pool import RomPool
from ddrshell.backends.openj9.classes.service import OpenJ9Class, OpenJ9Classes
from ddrshell.backends.openj9.structures import Lazy
from ddrshell.model.class_files import UNTOLD, ClassFiles, MadeByVm, PoolEntry, RomSummary, VtableEntry
from ddrshell.model.classes import JavaClass
from ddrshell.model.code import Position
from ddrshell.model.objects import Objects
from ddrshell.plumbing.errors import Damaged, ShellError
from ddrshell.plumbing.problems import bounded, remembered
from ddrshell.target.memory import WORD

MAX_VTABLE = 1 << 20


class OpenJ9ClassFiles(ClassFiles):
    def __init__(self, classes: OpenJ9Classes, objects: Lazy[Objects]) -> None:
        self._classes, self._objects, self.problems = classes, objects, classes.problems
        self._java_vm, self._types, self._rom = classes.java_vm, classes.types, classes.rom

    def of(self, java_class: JavaClass) -> RomClass:
        return self._rom_class(self._defined(java_class).rom_class.address)

    def at(self, address: int) -> RomClass | None:
        with suppress(Damaged):
            return self._rom_class(address)
        return None

    def matching(self, is_wanted: Callable[[str], bool]) -> Iterator[RomClass]:
        return (each for each in rom_classes(self._java_vm, self._rom, self.problems) if is_wanted(each.name))

    def classes_using(self, address: int) -> Sequence[OpenJ9Class]:
        if rom_class := self.at(address):
            if users := [each for each in self._users().get(address, ()) if self._classes.is_current(each.address)]:
                return users
            raise ShellError(f"{address:#x} is the ROM class of {rom_class.name}, which no loaded class has")
        with suppress(Damaged):
            owner = self._classes.at(self._types.view("J9ConstantPool", address)["ramClass"])
            return [owner] if owner.view["ramConstantPool"] == address else []
        return []

    def methods_using(self, address: int) -> Sequence[OpenJ9Method]:
        return [method for method in self._methods_around(address) if method.original.address == address]

    def rom_summary(self, is_shared: bool | None) -> RomSummary:
        count, sizes, blank = 0, Counter[str](), {}
        for rom_class in rom_classes(self._java_vm, self._rom, self.problems):
            if is_shared in (None, rom_class.is_shared):
                with self.problems.guard(f"the sections of {rom_class.name}"):
                    if rom_class.is_shared and rom_class.is_blank and rom_class.address not in self._users():
                        blank[rom_class.address] = rom_class.size
                    else:
                        sizes.update(rom_class.section_sizes())
                    count += 1
        return RomSummary(count, sizes, blank)

    def pool(self, java_class: JavaClass) -> Iterator[PoolEntry]:
        owner = self._defined(java_class)
        rom_class, rom_pool = owner.rom_class, RomPool(self._rom, owner.rom_class)
        ram_pool = RamPool(owner, rom_pool, self._objects())
        count = bounded(rom_class["romConstantPoolCount"], MAX_MEMBERS + 1, "the size of the pool", rom_class.address)
        for index in range(1, count):
            what, resolution = f"entry {index} of the constant pool of {owner.name}", UNTOLD
            with self.problems.guard(what):
                if not rom_pool.kind(index).startswith("UNUSED"):
                    constant = rom_pool.constant(index)
                    with self.problems.guard(what):
                        resolution = ram_pool.resolution(index)
                    yield PoolEntry(index, rom_pool.entry(index), constant, resolution)

    def vtable(self, java_class: JavaClass) -> Iterator[VtableEntry]:
        """Yield the interpreter's table, which follows the class, with the JIT's, which mirrors it before the class."""
        types, memory, address = self._types, self._types.memory, java_class.address
        header = types.view("J9VTableHeader", address + types.size("J9Class"))
        has_jit = bool(self._java_vm["jitConfig"])
        for number in range(bounded(header["size"], MAX_VTABLE, "the size of the virtual table", header.address)):
            offset = types.size("J9VTableHeader") + WORD * number
            slot, entry = header.address + offset, memory.u64(address - offset) if has_jit else None
            with self.problems.guard(f"entry {number} of the virtual table of {java_class.name}"):
                yield VtableEntry(number, slot, self._virtual_method(memory.u64(slot)), entry)

    def positions_at(self, address: int) -> list[Position]:
        places = ((method, address - method.bytecode_start) for method in self._methods_around(address))
        return [Position(method, bci) for method, bci in places if 0 <= bci < method.bytecode_size]

    def _methods_around(self, address: int) -> list[OpenJ9Method]:
        """Return the loaded methods of the ROM class that an address lies in."""
        starts, methods = self._rom_starts(), list[OpenJ9Method]()
        position = bisect_right(starts, address)
        for user in self._users()[starts[position - 1]] if position else ():
            with self.problems.guard(f"the methods of {user.name}"):
                if address - user.rom_class.address < user.rom_class["romSize"]:
                    methods += user.methods
        return methods

    @remembered
    def _users(self) -> Mapping[int, list[OpenJ9Class]]:
        """Return the classes by the address of their ROM class, with the earlier versions of redefined ones."""
        users: dict[int, list[OpenJ9Class]] = {}
        for java_class in self._classes.all():
            with self.problems.guard(f"the versions of {java_class.name}"):
                for view in java_class.view.linked("replacedClass"):
                    users.setdefault(view["romClass"], []).append(self._classes.at(view.address))
        return users

    @remembered
    def _rom_starts(self) -> list[int]:
        return sorted(self._users())

    def _virtual_method(self, address: int) -> OpenJ9Method | None:
        """Return a method, or None for the one that the VM makes up where default methods conflict."""
        try:
            return self._classes.method_at(address)
        except Damaged:
            with suppress(Damaged):
                # Such a one has the first of those methods in `extra`, and shares its bytecodes.
                made_up = self._types.view("J9Method", address)
                if self._classes.method_at(made_up["extra"] & -WORD).bytecode_start == made_up["bytecodes"]:
                    return None
            raise

    def _defined(self, java_class: JavaClass) -> OpenJ9Class:
        owner = self._classes.at(java_class.address)
        if owner.is_array or owner.rom_class["modifiers"] & self._rom.access_flag("J9AccClassInternalPrimitiveType"):
            raise MadeByVm(owner.name)
        return owner

    def _rom_class(self, address: int) -> RomClass:
        is_shared = next((is_shared for used, is_shared in self._segments() if address in used), None)
        return RomClass(self._rom, address, is_shared)

    @remembered
    def _segments(self) -> list[tuple[range, bool]]:
        return list(rom_segments(self._java_vm, self.problems))

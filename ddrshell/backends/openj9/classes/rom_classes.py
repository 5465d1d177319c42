"""Whole ROM classes: where they are, what each declares, and how its bytes divide into sections.

The check of the sections: each starts where a pointer of the header says, and none has a negative size.

Source: bcutil/ROMClassWriter.cpp, OpenJ9 0.46 to 0.60.
"""

from collections.abc import Iterator
from itertools import pairwise

from ddrshell.backends.openj9.classes.bytecodes import OpenJ9Bytecodes
from ddrshell.backends.openj9.classes.methods import RomMethod
from ddrshell.backends.openj9.classes.rom import CLASS_FILE_MODIFIERS, MAX_MEMBERS, SRP, Rom, relative, relative_text
from ddrshell.backends.openj9.classes.rom_pool import RomPool
from ddrshell.backends.openj9.numbers import aligned
from ddrshell.backends.openj9.segments import SHARED_CACHE, segments_in, use_of
from ddrshell.layout.types import Struct
from ddrshell.model.class_files import ClassFile, ClassHeader, DeclaredField, DeclaredMethod, Handler
from ddrshell.model.signatures import HIDDEN_SUFFIX, class_name
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded
from ddrshell.target.memory import WORD

MAX_ROM_SIZE = 1 << 30
VERSIONS = range(45, 256)  # of class files
SHORT = 2
# In the order in which they lie: the field that points to each section that has one, and that which counts its rows.
SECTIONS = {
    "fields": ("romFields", "romFieldCount"),
    "interfaces": ("interfaces", "interfaceCount"),
    "inner classes": ("innerClasses", "innerClassCount"),
    "enclosed classes": ("enclosedInnerClasses", "enclosedInnerClassCount"),
    "nest members": ("nestMembers", "nestMemberCount"),
}
NAME_TABLES = list(SECTIONS)[1:]
# The last tables before the strings. Each row is a 16-bit index.
INDEX_TABLES = ("varHandleMethodTypeCount", "staticSplitMethodRefCount", "specialSplitMethodRefCount")
# The flags of `extraModifiers`. Others of this prefix, with the same values, belong to other fields.
EXTRA_FLAGS = (
    *("IsShared", "IsValueBased", "HiddenOptionNestmate", "HiddenOptionStrong", "AnonClass", "IsInjectedInvoker"),
    *("UseBisectionSearch", "InnerClass", "Hidden", "NeedsStaticConstantInit", "IntermediateDataIsClassfile"),
    *("Unsafe", "AnnnotionRefersDoubleSlotEntry", "BytecodesModified", "HasEmptyFinalize", "IsUnmodifiable"),
    *("HasVerifyData", "IsContended", "HasFinalFields", "HasClinit", "HasNonStaticNonAbstractMethods"),
    *("FinalizeNeeded", "Cloneable"),
)


class RomClass(ClassFile):
    def __init__(self, rom: Rom, address: int, is_shared: bool | None) -> None:
        """Raise Damaged unless a ROM class that was made from a class file is at the address."""
        self._rom, self._memory, self.address, self.is_shared = rom, rom.memory, address, is_shared
        self._view = view = rom.types.view("J9ROMClass", address)
        self.size = view["romSize"]
        fits = rom.types.size("J9ROMClass") <= self.size <= MAX_ROM_SIZE and not (address | self.size) % WORD
        if not fits or view["majorVersion"] not in VERSIONS:
            raise Damaged(f"no ROM class is at {address:#x}", address)
        self.name = HIDDEN_SUFFIX.sub("/", class_name(relative_text(rom.memory, view.address_of("className"))))

    def header(self) -> ClassHeader:
        view, extra = self._view, self._view["extraModifiers"]
        flags = [name for name in EXTRA_FLAGS if extra & self._rom.access_flag(f"J9AccClass{name}")]
        names = {title: self._names(*SECTIONS[title]) for title in NAME_TABLES}
        interfaces = names.pop("interfaces")
        details = {
            "extra modifiers": " ".join([f"{extra:#x}", *flags]),
            "declared in": self._name("outerClassName"),
            "nest host": self._name("nestHost"),
            **{title: ", ".join(listed) for title, listed in names.items()},
        }
        return ClassHeader(
            view,
            self.name,
            self._name("superclassName"),
            interfaces,
            view["modifiers"] & CLASS_FILE_MODIFIERS,
            (view["majorVersion"], view["minorVersion"]),
            self._rom.source_file(view),
            self.size,
            self.is_shared,
            {label: text for label, text in details.items() if text},
        )

    def fields(self) -> Iterator[DeclaredField]:
        for name, signature, modifiers in self._rom.fields(self._view):
            yield DeclaredField(name, signature, modifiers & CLASS_FILE_MODIFIERS)

    def methods(self) -> Iterator[DeclaredMethod]:
        pool = RomPool(self._rom, self._view)
        for view in self._rom.methods(self._view):
            method = RomMethod(self._rom, view, view.address)
            code = OpenJ9Bytecodes(pool, method)
            yield DeclaredMethod(view, method, view["maxStack"], method.local_slots, code, self._handlers(pool, view))

    @property
    def is_blank(self) -> bool:
        """Return whether zeros stand where its first method should, as where a tool has stripped a core."""
        return bool(self._view["romMethodCount"]) and not any(self._memory.read(self._target("romMethods"), 2 * SRP))

    def section_sizes(self) -> dict[str, int]:
        """Return the bytes of each section. They add up to the class's size."""
        view, rom = self._view, self._rom
        if self.is_blank:
            raise Damaged(f"the ROM class at {self.address:#x} has zeros in place of its methods", self.address)
        pool = RomPool(rom, view)
        starts, end = {"header": view.address, "constant pool": pool.address}, pool.entry(view["romConstantPoolCount"])
        for title, (pointer, count) in SECTIONS.items():
            if view.has(count) and view[count]:
                starts[title] = self._target(pointer)
                end = rom.fields_end(view) if title == "fields" else starts[title] + SRP * view[count]
        shapes = self._target("cpShapeDescription")
        starts["names and signatures"] = end
        starts["methods' tables"] = self._target("romMethods") if view["romMethodCount"] else shapes
        starts["constant pool's kinds"] = shapes
        starts["annotations and attributes"] = shapes + aligned(view["romConstantPoolCount"], SRP)
        starts["call sites and split tables"], starts["strings"] = self._last_tables(starts)
        kept = view.address_of("intermediateClassData") + view["intermediateClassData"]
        if view.address < kept < view.address + self.size:
            starts["original class file"] = kept
        ends = pairwise([*starts.values(), view.address + self.size])
        sizes = {title: stop - start for title, (start, stop) in zip(starts, ends, strict=True)}
        sizes["methods' headers"] = view["romMethodCount"] * rom.types.size("J9ROMMethod")
        sizes["bytecodes"] = sum(map(rom.bytecode_size, rom.methods(view)))
        sizes["methods' tables"] -= sizes["methods' headers"] + sizes["bytecodes"]
        for title, size in sizes.items():
            bounded(size, self.size, f"the size of the {title} of the ROM class", view.address)
        return sizes

    def _last_tables(self, starts: dict[str, int]) -> tuple[int, int]:
        """Return where the tables after the optional information start, and where the strings do."""
        view, start = self._view, starts["annotations and attributes"]
        if optional := self._target("optionalInfo"):
            start = optional + SRP * view["optionalFlags"].bit_count()
        end = start + (SRP + SHORT) * view["callSiteCount"]
        for _ in range(bounded(view["bsmCount"], MAX_MEMBERS, "the number of bootstrap methods", view.address)):
            end += SHORT * (2 + self._memory.u16(end + SHORT))  # its handle, the number of its arguments, and those
        end += SHORT * sum(view[count] for count in INDEX_TABLES if view.has(count))
        return start, aligned(end, WORD)

    def _handlers(self, pool: RomPool, method: Struct) -> Iterator[Handler]:
        for handler in self._rom.exception_handlers(method):
            caught = handler["exceptionClassIndex"]
            name = str(pool.constant(caught, ("CLASS",)).value) if caught else None
            yield Handler(handler["startPC"], handler["endPC"], handler["handlerPC"], name)

    def _target(self, field: str) -> int:
        return relative(self._memory, self._view.address_of(field))

    def _name(self, field: str) -> str | None:
        is_set = self._view.has(field) and self._target(field)
        return class_name(relative_text(self._memory, self._view.address_of(field))) if is_set else None

    def _names(self, table: str, count: str) -> list[str]:
        if not self._view.has(table):
            return []
        first, rows = self._target(table), bounded(self._view[count], MAX_MEMBERS, count, self._view.address)
        return [class_name(relative_text(self._memory, first + SRP * row)) for row in range(rows)]


def rom_segments(java_vm: Struct, problems: Problems) -> Iterator[tuple[range, bool]]:
    """Yield the part in use of each segment of ROM classes, and whether it lies in a shared class cache.

    Those of arrays and primitive types, which are a part of the VM's library, are left out.
    """
    flags = java_vm.types.constants("J9MemorySegment")
    with problems.guard("the list of class segments"):
        for segment in segments_in(java_vm.follow("classMemorySegments")):
            kind = segment["type"]
            if kind & flags["MEMORY_TYPE_ROM_CLASS"] and not kind & flags["MEMORY_TYPE_FROM_JXE"]:
                yield range(segment["heapBase"], segment["heapAlloc"]), use_of(kind, flags) == SHARED_CACHE


def rom_classes(java_vm: Struct, rom: Rom, problems: Problems) -> Iterator[RomClass]:
    """Yield every ROM class. They lie end to end, so one that is damaged hides the rest of its segment."""
    for used, is_shared in rom_segments(java_vm, problems):
        address = used.start
        with problems.guard(f"the ROM classes in the segment from {used.start:#x} to {used.stop:#x}"):
            while address < used.stop:
                rom_class = RomClass(rom, address, is_shared)
                bounded(rom_class.size, used.stop - address, "the size of the ROM class", address)
                yield rom_class
                address += rom_class.size

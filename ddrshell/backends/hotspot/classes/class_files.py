"""HotSpot's class definitions, constant pools and virtual tables.

Source: oops/constantPool.hpp and oops/klassVtable.hpp, JDK 8 to 27.
"""

from collections.abc import Iterator
from functools import cached_property

from ddrshell.backends.hotspot.classes.bytecodes import HotSpotBytecodes
from ddrshell.backends.hotspot.classes.constant_pool import (
    CLASS,
    DYNAMIC,
    HANDLE,
    METHOD_TYPE,
    NAME_AND_TYPE,
    STRING,
    UTF8,
    ConstantPool,
)
from ddrshell.backends.hotspot.classes.methods import HotSpotMethod
from ddrshell.backends.hotspot.classes.service import HotSpotClasses
from ddrshell.layout.types import Struct
from ddrshell.model.class_files import (
    UNRESOLVED,
    UNTOLD,
    ClassFile,
    ClassFiles,
    ClassHeader,
    DeclaredField,
    DeclaredMethod,
    Handler,
    MadeByVm,
    PoolEntry,
    Resolution,
    VtableEntry,
)
from ddrshell.model.classes import JavaClass
from ddrshell.model.code import Position
from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import WORD

MAX_VTABLE = 1 << 20
MAX_CODE = 1 << 16


class HotSpotClassFiles(ClassFiles):
    pool_gap = "Whether fields, methods and call sites are resolved is not read on HotSpot."

    def __init__(self, classes: HotSpotClasses) -> None:
        self._classes, self._types, self._problems = classes, classes.types, classes.problems

    def of(self, java_class: JavaClass) -> ClassFile:
        return _Definition(self._classes, self._instance_klass(java_class))

    def pool(self, java_class: JavaClass) -> Iterator[PoolEntry]:
        """Yield the constants. The names that they are made of have entries too, which are left out."""
        pool = ConstantPool(self._classes, self._instance_klass(java_class).follow("_constants"))
        resolutions = _Resolutions(self._classes, pool)
        for index, tag in enumerate(pool.tags):
            if tag not in (0, UTF8, NAME_AND_TYPE):
                what = f"entry {index} of the constant pool of {java_class.name}"
                with self._problems.guard(what):
                    constant, resolution = pool.constant(index), UNTOLD
                    with self._problems.guard(what):
                        resolution = resolutions.of(index)
                    yield PoolEntry(index, pool.entry(index)[1], constant, resolution)

    def vtable(self, java_class: JavaClass) -> Iterator[VtableEntry]:
        """Yield the table, which starts at the same offset in every kind of class."""
        types = self._types
        klass = types.view("ArrayKlass" if java_class.is_array else "InstanceKlass", java_class.address)
        start = klass.address + types.size("InstanceKlass")
        count = bounded(klass["_vtable_len"], MAX_VTABLE, "the size of the virtual table", klass.address)
        for number, address in enumerate(types.memory.words(start, count)):
            with self._problems.guard(f"entry {number} of the virtual table of {java_class.name}"):
                method = self._classes.method_at(address) if address else None
                entry = types.view("Method", address)["_from_compiled_entry"] if address else None
                yield VtableEntry(number, start + WORD * number, method, entry or None)

    def positions_at(self, address: int) -> list[Position]:
        """Return the current method that has this bytecode. Only those whose code starts shortly before are built."""
        methods_of, code_of = (
            self._types.reader("InstanceKlass", "_methods"),
            self._types.reader("Method", "_constMethod"),
        )
        for java_class in self._classes.all():
            with self._problems.guard(f"the methods of {java_class.name}"):
                for member in (
                    () if java_class.is_array else self._classes.metadata.members(methods_of(java_class.address))
                ):
                    if 0 <= address - code_of(member) < 2 * MAX_CODE:
                        method = self._classes.method_at(member)
                        if 0 <= (bci := address - method.bytecode_start) < method.bytecode_size:
                            return [Position(method, bci)]
        return []

    def _instance_klass(self, java_class: JavaClass) -> Struct:
        if java_class.is_array:
            raise MadeByVm(java_class.name)
        return self._types.view("InstanceKlass", java_class.address)


class _Resolutions:
    """What the classes and the constants that are objects have been resolved to."""

    def __init__(self, classes: HotSpotClasses, pool: ConstantPool) -> None:
        self._classes, self._pool, self._memory = classes, pool, classes.types.memory
        view = pool.view
        self._holder = view if view.has("_resolved_references") else view.follow("_cache")

    def of(self, index: int) -> Resolution:
        tag, address = self._pool.entry(index)
        if tag == CLASS:
            return Resolution(True, self._class(address)) if self._pool.tags[index] == CLASS else UNRESOLVED
        if tag in (STRING, HANDLE, METHOD_TYPE, DYNAMIC):
            obj = self._object(index)
            return Resolution(True, obj) if obj else UNRESOLVED
        return UNTOLD

    def _class(self, entry: int) -> JavaClass:
        view = self._pool.view
        if not view.has("_resolved_klasses"):
            return self._classes.at(self._memory.u64(entry))
        number = self._pool.halves(entry)[0]
        return self._classes.at(self._memory.u64(self._pool.element(view["_resolved_klasses"], WORD, number)))

    def _object(self, index: int) -> JavaObject | None:
        """Return an entry's element of the array of resolved references, which linking the class makes."""
        handle = self._memory.u64(self._holder.address_of("_resolved_references")) if self._holder else 0
        if not handle or index not in self._positions:
            return None
        objects = self._classes.objects()
        array = objects.wrap(objects.from_word(self._memory.u64(handle)))
        if array is None:
            return None
        if self._positions[index] >= array.array_length:
            raise Damaged(f"the resolved references at {array.address:#x} are fewer than their map", array.address)
        element = array[self._positions[index]]
        return element if isinstance(element, JavaObject) else None

    @cached_property
    def _positions(self) -> dict[int, int]:
        table = self._holder["_reference_map"]
        indexes = self._classes.metadata.array("H", table) if table else ()
        return {index: position for position, index in reversed(list(enumerate(indexes)))}


class _Definition(ClassFile):
    def __init__(self, classes: HotSpotClasses, klass: Struct) -> None:
        self._classes, self._klass, self._class = classes, klass, classes.at(klass.address)

    def header(self) -> ClassHeader:
        owner, pool = self._class, self._klass.follow("_constants")
        versions = pool if pool.has("_major_version") else self._klass
        return ClassHeader(
            self._klass,
            owner.name,
            owner.superclass.name if owner.superclass else None,
            [interface.name for interface in owner.interfaces],
            owner.modifiers,
            (versions["_major_version"], versions["_minor_version"]),
            owner.source_file,
        )

    def fields(self) -> list[DeclaredField]:
        declared = (field for field in self._class.declared_fields if not field.hidden)
        return [DeclaredField(field.name, field.signature, field.modifiers) for field in declared]

    def methods(self) -> Iterator[DeclaredMethod]:
        types = self._classes.types
        for method in self._class.methods:
            view, code = types.view("Method", method.address), HotSpotBytecodes(types, self._classes, method)
            max_stack = view.follow("_constMethod")["_max_stack"]
            yield DeclaredMethod(view, method, max_stack, method.max_locals, code, _handlers(code.pool, method))


def _handlers(pool: ConstantPool, method: HotSpotMethod) -> Iterator[Handler]:
    for row in method.exception_table():
        caught = row["catch_type_index"]
        name = str(pool.constant(caught, CLASS).value) if caught else None
        yield Handler(row["start_pc"], row["end_pc"], row["handler_pc"], name)

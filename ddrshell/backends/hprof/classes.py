"""Classes as an HPROF file has them: no interfaces, methods or modifiers, and no type for a reference field."""

from collections.abc import Sequence
from functools import cached_property

from ddrshell.backends.hprof.catalogue import CLASS_WORD, FILLER, STATIC_SIZE, STATICS, ClassRecord, Member
from ddrshell.backends.hprof.file import HprofFile
from ddrshell.backends.hprof.sizes import element_letter
from ddrshell.model.classes import ENUM, STATIC, Classes, JavaClass, JavaField, JavaMethod
from ddrshell.model.services import HPROF, Service
from ddrshell.model.signatures import PRIMITIVE_SIZES, PRIMITIVES
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems

CLASS, OBJECT = "java.lang.Class", "Ljava/lang/Object;"
SIGNATURES = {name: letter for letter, name in PRIMITIVES.items()}


class HprofClass(JavaClass):
    kind = HPROF
    interfaces: Sequence[JavaClass] = ()
    modifiers = 0
    source_file: str | None = None  # Only a stack frame tells it.

    def __init__(self, classes: "HprofClasses", record: ClassRecord, row: int) -> None:
        self._classes, self.record = classes, record
        self.address, self.name = record.id or row, record.name

    @property
    def superclass(self) -> "HprofClass | None":
        return self._classes.at(self.record.superclass) if self.record.superclass else None

    @property
    def may_be_interface(self) -> bool:
        is_bare = not (self.is_array or self.record.fields) and len(self.lineage) == 2
        return is_bare and self.address not in self._classes.extended

    @property
    def loader(self) -> int:
        return self.record.loader

    @property
    def mirror(self) -> int:
        return self.record.id

    @cached_property
    def element_signature(self) -> str | None:
        if not element_letter(self.record):
            return None
        if self.name == FILLER:
            return "I"
        element = self.name.partition("[]")[0]
        return "[" * (self.name.count("[]") - 1) + SIGNATURES.get(element, f"L{element.replace('.', '/')};")

    @cached_property
    def component(self) -> JavaClass | None:
        named = self._classes.quietly_named(self.name.removesuffix("[]")) if self.is_array else []
        return next((each for each in named if each.loader == self.loader), None)

    @cached_property
    def instance_size(self) -> int | None:
        records = [owner.record for owner in self.lineage if isinstance(owner, HprofClass)]
        return None if self.is_array else self._classes.file.sizes.of_instance(records)

    @cached_property
    def stored_size(self) -> int:
        """Return the bytes that an instance takes in the image."""
        owners = (owner for owner in self.lineage if isinstance(owner, HprofClass))
        return CLASS_WORD + sum(self._width(member) for owner in owners for member in owner._stored_fields)

    @cached_property
    def declared_fields(self) -> Sequence[JavaField]:
        offset, fields = self.stored_size - sum(map(self._width, self._stored_fields)), []
        for member in self._stored_fields:
            fields.append(self._field(member, offset, 0))
            offset += self._width(member)
        is_enum = self.superclass is not None and self.superclass.name == "java.lang.Enum"
        for number, member in enumerate(self.record.statics):
            may_be_constant = is_enum and member.signature == "L" and not member.name.startswith(("$", "<"))
            fields.append(self._field(member, number * STATIC_SIZE, STATIC | (ENUM if may_be_constant else 0)))
        return fields

    @property
    def static_base(self) -> int:
        return STATICS + self.record.first_static * STATIC_SIZE

    @property
    def methods(self) -> Sequence[JavaMethod]:
        raise self.unsupported(Service.DECLARATIONS)

    @property
    def _stored_fields(self) -> Sequence[Member]:
        return () if self.name == CLASS else self.record.fields  # The file has no values for a Class object's own.

    def _width(self, member: Member) -> int:
        return PRIMITIVE_SIZES.get(member.signature, self._classes.file.catalogue.reference[0])

    def _field(self, member: Member, offset: int, modifiers: int) -> JavaField:
        signature = OBJECT if member.signature == "L" else member.signature
        return JavaField(member.name, signature, self, offset, modifiers, hidden=member.name.startswith("<"))


class HprofClasses(Classes):
    def __init__(self, file: HprofFile, problems: Problems) -> None:
        self.file, self.problems = file, problems
        self.by_row = [HprofClass(self, record, row) for row, record in enumerate(file.catalogue.classes, 1)]
        self.by_id = {each.address: each for each in self.by_row}
        counts = zip(self.by_row, file.catalogue.instances, strict=True)
        self._listed = [each for each, count in counts if count or each.name != FILLER]

    @cached_property
    def extended(self) -> set[int]:
        """Return the ids of the classes that have a subclass."""
        return {each.record.superclass for each in self.by_row}

    def all(self) -> Sequence[HprofClass]:
        if self.file.catalogue.lacks_classes:
            self.problems.report(f"classes may be missing: {self.file.catalogue.losses[0]}")
        return self._listed

    def at(self, address: int) -> HprofClass:
        if address not in self.by_id:
            raise Damaged(f"the file has no class with the id {address:#x}", address)
        return self.by_id[address]

    def method_at(self, address: int) -> JavaMethod:
        raise Damaged(f"the file has no method at {address:#x}", address)

    def quietly_named(self, name: str) -> list[JavaClass]:
        with self.problems.held_back():
            return self.named(name)

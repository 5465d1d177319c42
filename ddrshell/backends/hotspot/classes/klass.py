"""One Klass."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.classes.klass_headers import KlassHeader
from ddrshell.backends.hotspot.classes.methods import HotSpotMethod
from ddrshell.layout.types import Struct
from ddrshell.model.classes import JavaClass, JavaField
from ddrshell.model.signatures import FLAT, PRIMITIVES, class_name
from ddrshell.plumbing.caching import cached_property
from ddrshell.plumbing.errors import Damaged, MissingLayout
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.classes.service import HotSpotClasses

# JVM_ACC_WRITTEN_FLAGS in utilities/accessFlags.hpp, JDK 8 to 25.
CLASS_MODIFIERS = 0x761F  # Those that Class.getModifiers can give.
HIDDEN_SUFFIX = re.compile(r"\+(?=0x[0-9a-f]+(?:\[\])*$)")  # The VM writes `+` where Class.getName has `/`.

KINDS = "Klass::KlassKind"
# BasicType. These numbers are the operands of the newarray bytecode, so the JVM specification fixes them.
PRIMITIVE_TYPES = dict(enumerate("ZCFDBSIJ", 4))


class HotSpotClass(JavaClass):
    def __init__(self, classes: "HotSpotClasses", address: int, header: KlassHeader) -> None:
        self._classes, self.address = classes, address
        self.internal_name = classes.metadata.symbol(header.name)
        self.layout_helper, self.loader_data, self._super = header.layout_helper, header.loader_data, header.superclass
        if not self.internal_name or (self.layout_helper >= 0 and self.internal_name.startswith("[")):
            raise Damaged(f"the name and the layout of the class at {address:#x} disagree", address)

    @cached_property
    def name(self) -> str:  # type: ignore[override]
        name = class_name(self.internal_name)
        if "+0x" in name:
            return HIDDEN_SUFFIX.sub("/", name)
        loaders = self._classes.loaders
        return name + loaders.anonymous_suffix(self) if loaders.has_anonymous_classes and not self.is_array else name

    @cached_property
    def _klass(self) -> Struct:
        return self._classes.types.view("InstanceKlass", self.address)  # For an array, only Klass's part is read.

    @cached_property
    def superclass(self) -> "HotSpotClass | None":
        parent = self._classes.at(self._super) if self._super else None
        # The VM makes Object[] the parent of String[]; Java makes Object the parent of every array.
        return self._classes.at(self._klass["_primary_supers[0]"]) if parent and parent.is_array else parent

    @cached_property
    def interfaces(self) -> Sequence["HotSpotClass"]:
        return self._classes.interfaces_at(self._klass["_secondary_supers" if self.is_array else "_local_interfaces"])

    @property
    def modifiers(self) -> int:
        if self._klass.has("_modifier_flags"):
            return self._klass["_modifier_flags"] & CLASS_MODIFIERS
        mirror = self._classes.objects().wrap(self.mirror)
        if mirror is not None and mirror.has_field("modifiers"):
            value = mirror.expect("modifiers")
            return (ord(value) if isinstance(value, str) else mirror.integer("modifiers")) & CLASS_MODIFIERS
        return self._klass.low("_access_flags", 2) & CLASS_MODIFIERS

    @cached_property
    def loader(self) -> int:
        return self._classes.loaders.loader_object(self.loader_data)

    @cached_property
    def mirror(self) -> int:
        return self._classes.objects().mirror_of(self._klass)

    @property
    def static_base(self) -> int:
        return self.mirror

    @property
    def is_array(self) -> bool:
        return self.layout_helper < 0

    def has_kind(self, kind: str) -> bool:
        """Return whether this is, for example, a FlatArrayKlass. Only releases with value classes tell."""
        types = self._classes.types
        return types.has_value_classes and self._klass.low("_kind", 1) == types.constant(KINDS, f"{kind}Kind")

    @cached_property
    def is_flat_array(self) -> bool:
        return self.is_array and self.has_kind("FlatArrayKlass")

    @cached_property
    def element_signature(self) -> str | None:
        if self.layout_helper >= 0:
            return None
        if self.is_flat_array:
            return FLAT + self.internal_name[2:]
        # The collectors' filler is an array of int under the name of an array of objects.
        return PRIMITIVE_TYPES.get(self._layout("element_type"), self.internal_name[1:])

    @cached_property
    def component(self) -> "HotSpotClass | None":
        if self.element_signature is None or self.element_signature in PRIMITIVES:
            return None
        return self._classes.at(self._klass.cast("ObjArrayKlass")["_element_klass"])

    @property
    def instance_size(self) -> int | None:
        return None if self.layout_helper < 0 else self.layout_helper & -WORD  # The low bits are flags.

    @cached_property
    def array_base(self) -> int:
        """Return the offset of an array's first element."""
        return self._layout("header_size")

    @cached_property
    def element_size(self) -> int:
        return 1 << self._layout("log2_element_size")

    @cached_property
    def declared_fields(self) -> Sequence[JavaField]:
        return [] if self.is_array else self._classes.fields.declared_by(self)

    @property
    def methods(self) -> Sequence[HotSpotMethod]:
        methods = []
        if not self.is_array:
            for address in self._classes.metadata.members(self._klass["_methods"]):
                with self._classes.problems.guard(f"a method of {self.name}"):
                    methods.append(self._classes.method_at(address))
        return methods

    @property
    def source_file(self) -> str | None:
        try:
            return self._source_file
        except MissingLayout as missing:
            self._classes.problems.report(f"the names of source files: {missing}")
            return None

    @cached_property
    def _source_file(self) -> str | None:
        if self.is_array:
            return None
        pool = self._klass.follow("_constants")
        index = (pool if pool.has("_source_file_name_index") else self._klass)["_source_file_name_index"]
        return self._classes.metadata.pool_symbol(pool.address, index) if index else None

    def _layout(self, part: str) -> int:
        constant = self._classes.types.constant
        return (self.layout_helper >> constant("Klass", f"_lh_{part}_shift")) & constant("Klass", f"_lh_{part}_mask")

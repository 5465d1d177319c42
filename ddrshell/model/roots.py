"""What keeps objects alive, other than the instance fields and elements of other objects."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import Frame, JavaThread

if TYPE_CHECKING:
    from numpy.typing import NDArray

RootKind = Literal["class", "class loader", "thread", "frame", "JNI local", "JNI global", "monitor", "VM", "inferred"]
# How the names start of the loaders that the VM keeps for ever (classfile/systemDictionary.cpp, JDK 5 to 25).
OWN_LOADERS = ("jdk.internal.loader.ClassLoaders$", "sun.misc.Launcher$")
NO_ROOTS = "Roots and weak references are inferred, as the dump records neither, so any garbage counts as live."
STRING_TABLE = "string table"  # the `detail` of the interned strings
CLASS_FIELD_LABEL = "a field of the class"  # a static one or the Class object's own, where the dump does not tell


class RootGroup(NamedTuple):
    """Objects that are roots for one reason. Their addresses are where they are now, and none is 0."""

    kind: RootKind
    objects: Sequence[int]
    detail: str | None = None  # which table or field: "string table", "pending exception", ...
    thread: JavaThread | None = None
    frame: Frame | None = None
    exact: bool = True  # False: words of unknown type, which count only if an object starts there
    weak: bool = False  # The collector clears it, as for a JNI weak global or an interned string.


class VmReference(NamedTuple):
    label: str  # "constant pool", "frame of X.y", ...
    object: int


class BulkReferences(NamedTuple):
    """The references of many holders, read in bulk. Holders that are not `is_done` must be read one by one."""

    is_done: "NDArray[Any]"  # by holder
    holders: "NDArray[Any]"  # By reference, as are the rest: a position among the holders.
    objects: "NDArray[Any]"
    is_exact: "NDArray[Any]"


class Roots(ABC):
    """Damage is reported to the VM's `problems`, and what could be read is returned.

    Thread objects, held and awaited monitors, static fields, and the links between a class, its supertypes and its
    loader follow from the VM-neutral model, so a backend leaves them out.
    """

    are_incomplete = False  # The dump's format omits the fields of Class objects, and perhaps other roots.

    @abstractmethod
    def of_thread(self, thread: JavaThread) -> Iterable[RootGroup]:
        """Return the roots in its frames, its JNI locals, and what the VM holds for it. The thread may be virtual."""

    @abstractmethod
    def of_vm(self) -> Iterable[RootGroup]:
        """Return the JNI globals and the VM's own tables, weak ones too."""

    @abstractmethod
    def is_permanent(self, java_class: JavaClass) -> bool:
        """Return whether the VM never unloads it, so that it is a root."""

    @abstractmethod
    def kept_by_loader(self, java_class: JavaClass) -> bool:
        """Return False for an anonymous or hidden class that can be unloaded before its loader is."""

    @abstractmethod
    def holds_vm_references(self, java_class: JavaClass) -> bool:
        """Return whether to ask `vm_references` of this class's instances. Classes and loaders are always asked."""

    @abstractmethod
    def vm_references(self, holder: JavaObject) -> Iterable[VmReference]:
        """Return what an object keeps alive through no field: a class's constants, a continuation's frames."""

    def in_frames_of_many(self, threads: Sequence[JavaThread]) -> BulkReferences | None:
        """Return in bulk the roots of threads that hold and await no monitor, or None if there is no fast path."""
        return None

    def vm_references_of_many(self, addresses: Sequence[int]) -> BulkReferences | None:
        """Return `vm_references` in bulk, for instances of the classes that `holds_vm_references` names."""
        return None

    def of_many_classes(self, mirrors: Sequence[int]) -> BulkReferences | None:
        """Return in bulk what Class objects keep through no instance field, statics, supertypes and loader too."""
        return None

    def string_table_gap(self) -> str | None:
        """Return a sentence on the interned strings that the VM keeps outside its string table."""
        return None

    def gaps(self) -> Sequence[str]:
        """Return the kinds of root that this VM has and that its dumps do not give, as noun phrases."""
        return ()

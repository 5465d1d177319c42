"""A bounded search for all that some objects lead to, through collections too. It never walks the heap."""

from collections.abc import Collection, Iterable, Iterator

from ddrshell.model.classes import JavaClass, JavaField
from ddrshell.model.objects import JavaObject
from ddrshell.model.signatures import is_reference

MAX_OBJECTS = 4000  # in one search
MAX_ELEMENTS = 256  # of one array
MAX_STALE = 20  # references to no object. A frame's dead slot leads to a few, and more are damage.
# Their fields lead to the VM's own lists of everything, and not to what the program works with.
DEAD_ENDS = (
    *("java.lang.Class", "java.lang.Module", "java.lang.Thread", "java.lang.VirtualThread", "java.lang.String"),
    *("java.lang.invoke.", "java.lang.ref.", "java.lang.reflect.Method", "java.security.", "jdk.internal.ref."),
    *("jdk.internal.vm.", "jdk.internal.loader.", "java.net.URLClassLoader"),
)
FUTURE_TASK = "java.util.concurrent.FutureTask"


class ObjectSearch:
    """It notes for each object the origin from which it was first reached."""

    def __init__(self, excluded: Collection[JavaObject] = ()) -> None:
        self.origins: dict[JavaObject, object] = {}
        self.is_cut_short = False
        self.skipped_elements = False
        self._excluded, self._stale = excluded, 0
        self._fields: dict[JavaClass, list[JavaField]] = {}

    def add(self, origin: object, roots: Iterable[JavaObject]) -> None:
        pending = list(roots)
        for each in pending:
            if each in self.origins or each in self._excluded:
                continue
            if not each.object_model.is_object(each.address):
                self._stale += 1
                continue
            if len(self.origins) >= MAX_OBJECTS:
                self.is_cut_short = True
                return
            self.origins[each] = origin
            pending += self._referents(each)
        self.is_cut_short |= self._stale > MAX_STALE

    def _referents(self, holder: JavaObject) -> Iterator[JavaObject]:
        java_class = holder.java_class
        if java_class.is_array:
            if not is_reference(java_class.signature[1:]):
                return
            self.skipped_elements |= holder.array_length > MAX_ELEMENTS
            values = holder.elements(0, MAX_ELEMENTS)
        else:
            if java_class not in self._fields:
                self._fields[java_class] = list(filter(_is_followed, java_class.instance_fields))
            if holder.field_of(FUTURE_TASK, "runner"):
                return  # What a running task has is its thread's, and not theirs who keep its future.
            values = map(holder.expect, self._fields[java_class])
        yield from (value for value in values if isinstance(value, JavaObject))


def _is_followed(field: JavaField) -> bool:
    return field.is_reference and (field.name == "referent" or not field.declared_in.name.startswith(DEAD_ENDS))

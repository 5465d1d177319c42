"""The well-known ways to leak: the class library's own registries, and elements that show that they are not wanted."""

from collections.abc import Sequence
from typing import NamedTuple

from ddrshell.analysis.facts.holders import is_own
from ddrshell.analysis.heap.queries import Heap
from ddrshell.analysis.heap.strength import Strength
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.model.services import Service

MOSTLY = 0.5  # of the elements
MAX_DEPTH = 12  # references from a weak map's entry, through its value, to its key
FINISHED = ("closed", "isClosed", "destroyed", "disposed", "disconnected", "invalidated")  # names of flags
WEAK_ENTRY = "java.util.WeakHashMap$Entry"
HASHED = ("java.util.HashMap$Node", "java.util.concurrent.ConcurrentHashMap$Node", "java.util.Hashtable$Entry")


class Flaw(NamedTuple):
    reason: str
    remedy: str
    is_certain: bool = True  # No sound program keeps much in this way.


# By a class on the path to the elements (JDK 8 to 25).
REGISTRIES = {
    "java.io.DeleteOnExitHook": Flaw(
        "File.deleteOnExit keeps each path until the JVM exits, even if the file is deleted",
        "Delete each file when it is done with, and do not call deleteOnExit.",
    ),
    "java.lang.ApplicationShutdownHooks": Flaw(
        "each shutdown hook is kept until the JVM exits, with all that it refers to",
        "Add one hook for the whole program, or call removeShutdownHook when its object is closed.",
    ),
    "java.io.ObjectOutputStream$HandleTable": Flaw(
        "an ObjectOutputStream keeps every object that it has written, to write repeats as references",
        "Call reset() on the stream after each message.",
    ),
    "java.io.ObjectInputStream$HandleTable": Flaw(
        "an ObjectInputStream keeps every object that it has read, until the writer resets the stream",
        "Have the writer call reset() after each message.",
    ),
    "java.lang.Throwable": Flaw(
        "an exception keeps its cause, and every exception that is added to it as suppressed",
        "Do not reuse one exception, or chain each failure to the last; keep only the first few.",
        is_certain=False,
    ),
    "java.util.concurrent.ExecutorCompletionService": Flaw(
        "a completion service keeps each finished task until take() or poll() removes it",
        "Take every result from the completion service, or submit to the executor itself.",
        is_certain=False,
    ),
    "java.util.concurrent.CompletableFuture$Completion": Flaw(
        "a future keeps every stage that depends on it until it completes",
        "Do not attach a stage for each call to a future that lives long; use listeners that can be removed.",
        is_certain=False,
    ),
    "java.util.logging.Logger": Flaw(
        "a logger keeps each handler that is added to it",
        "Add the handler once, or remove and close it when it is done with.",
        is_certain=False,
    ),
    "java.lang.ThreadLocal$ThreadLocalMap": Flaw(
        "a thread keeps its thread-locals while it lives",
        "Call remove() on the ThreadLocal when the work is done, and keep the ThreadLocal in a static field.",
        is_certain=False,
    ),
    "java.lang.ClassValue$ClassValueMap": Flaw(
        "a class keeps the value of each ClassValue while that value refers to the ClassValue",
        "Keep the ClassValue in a static field, and let no value refer to it.",
        is_certain=False,
    ),
}
SUB_LIST = Flaw(
    "a sub-list keeps the whole list that it was taken from",
    "Copy the part: new ArrayList<>(list.subList(...)).",
    False,
)


def flaw_of(heap: Heap, passed: Sequence[JavaObject], elements: Sequence[JavaObject]) -> Flaw | None:
    """Return the known mistake that keeps these elements. `passed` are the objects on the path to one of them."""
    for each in reversed(passed):
        lineage = (each.mirrored_class or each.java_class).lineage
        known = (REGISTRIES[owner.name] for owner in lineage if owner.name in REGISTRIES)
        if each not in elements and (flaw := next(known, None)):
            return flaw
        if each.class_name.startswith("java.util.") and each.class_name.endswith("SubList"):
            return SUB_LIST
    if not elements[0].java_class.has(Service.FIELDS):
        return None
    return _of_finished(elements) or _of_keys(heap, passed)


def _of_finished(elements: Sequence[JavaObject]) -> Flaw | None:
    for name in filter(elements[0].has_field, FINISHED):
        values = [_is_set(each.expect(name)) for each in elements if each.has_field(name)]
        if len(elements) > 1 and sum(values) > MOSTLY * len(elements):
            reason = f"{sum(values) / len(elements):.0%} of a sample of them have the flag {name} set"
            return Flaw(reason, "Remove each from the collection when it is closed, on every path, errors included.")
    return None


def _is_set(flag: JavaValue) -> bool:
    if isinstance(flag, JavaObject):
        return flag.field_of("java.util.concurrent.atomic.AtomicBoolean", "value") == 1
    return flag is True


def _of_keys(heap: Heap, passed: Sequence[JavaObject]) -> Flaw | None:
    for entry in reversed(passed):
        key = entry.field_of("java.lang.ref.Reference", "referent") if entry.class_name == WEAK_ENTRY else None
        if isinstance(key, JavaObject) and _is_kept_by_value(heap, entry, key):
            return Flaw(
                f"each value of the WeakHashMap refers to its key, a {key.class_name}, so no entry is ever cleared",
                "Let the value refer to its key only weakly, or not at all.",
            )
        key = entry.expect("key") if any(map(entry.java_class.extends, HASHED)) else None
        if isinstance(key, JavaObject) and _compares_by_identity(key) and heap.dominator(key) == entry:
            return Flaw(
                f"its key, a {key.class_name}, lacks equals or hashCode, and only the map has it",
                f"Give {key.class_name} both equals and hashCode; or remove each entry when it is done with.",
                is_certain=False,
            )
    return None


def _is_kept_by_value(heap: Heap, entry: JavaObject, key: JavaObject) -> bool:
    path = heap.root_path(key)
    last = path.references[-MAX_DEPTH:] if path else ()
    return any(step.holder == entry and step.via == ".value" and step.strength == Strength.STRONG for step in last)


def _compares_by_identity(key: JavaObject) -> bool:
    if not (is_own(key.class_name) and key.java_class.has(Service.DECLARATIONS)):
        return False
    return not {"equals", "hashCode"} <= {
        method.name for each in key.java_class.lineage[:-1] for method in each.methods
    }

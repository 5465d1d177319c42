"""The finalizer queue of a class library that keeps it in Java, as HotSpot's does."""

from collections.abc import Iterator

from ddrshell.model.objects import JavaObject, Objects
from ddrshell.model.vitals import Backlog
from ddrshell.plumbing.problems import bounded

MAX_QUEUED = 1 << 31


def queued_finalizers(objects: Objects) -> Backlog:
    for java_class in objects.classes.named("java.lang.ref.Finalizer"):
        if java_class.static_base and isinstance(queue := objects.static(java_class, "queue"), JavaObject):
            length = bounded(queue.integer("queueLength"), MAX_QUEUED, "the finalizer queue's length", queue.address)
            return Backlog(length, _referents(queue.reference("head"), length))
    return Backlog(0, iter(()))


def _referents(reference: JavaObject | None, length: int) -> Iterator[JavaObject]:
    """Yield the queued objects. Finalizer hides the link with a `next` of its own; the last links to itself."""
    for _ in range(length):
        if reference is None:
            return
        if referent := reference.reference("referent"):
            yield referent
        following = reference.field_of("java.lang.ref.Reference", "next")
        reference = following if isinstance(following, JavaObject) and following != reference else None

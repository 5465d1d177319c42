"""The virtual threads that the class library tracks: in its root container, in executors and in structured scopes."""

from collections.abc import Iterable, Iterator

from ddrshell.javalib.collections import items_of, linked
from ddrshell.javalib.collections.layout import striped_sum
from ddrshell.javalib.thread_objects import as_thread
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject, Objects
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems

VIRTUAL_THREAD = "java.lang.VirtualThread"
CONTAINERS = "jdk.internal.vm.ThreadContainers"
REGISTRY = "CONTAINER_REGISTRY"


class ThreadContainers:
    """`search` leaves the threads' addresses in `tracked`. Unless `tracks_all`, the heap may hold others."""

    def __init__(self, objects: Objects, problems: Problems, virtual_thread: JavaClass) -> None:
        self._objects, self.problems, self.java_class = objects, problems, virtual_thread
        self.tracked: dict[int, None] = {}
        self.tracks_all = True
        self._unvisited: dict[JavaObject, None] = {}  # threads whose scopes are yet to be searched

    def search(self, owners: Iterable[int]) -> None:
        """Search the containers, and the scopes that these threads and the tracked ones have opened."""
        self._unvisited |= dict.fromkeys(JavaObject(self._objects, owner) for owner in owners if owner)
        with self.problems.guard("the root container of virtual threads"):
            self._add_root()
        with self.problems.guard("the registry of thread containers"):
            # It has the executors. Where the library has changed, the heap is searched instead.
            if any(not each.static_field(REGISTRY) for each in self._objects.classes.named(CONTAINERS)):
                self.tracks_all = False
            for reference in _keys(self._static(CONTAINERS, REGISTRY)):
                with self.problems.guard(f"the thread container behind {reference.address:#x}"):
                    if (container := reference.reference("referent")) and not self._add_container(container):
                        self.tracks_all = False
        while self._unvisited:
            owner, _ = self._unvisited.popitem()
            with self.problems.guard(f"the structured scopes of the thread at {owner.address:#x}"):
                # Only the thread that opened a scope of structured concurrency knows its container.
                for scope in linked(as_thread(owner).reference("headStackableScopes"), "previous"):
                    self._add_container(scope)

    def _add(self, java: JavaObject) -> None:
        if java.address not in self.tracked and java.java_class is self.java_class:
            self.tracked[java.address] = self._unvisited[java] = None

    def _add_keys(self, key_set: JavaObject | None) -> None:
        for java in _keys(key_set):
            self._add(java)

    def _add_root(self) -> None:
        """Add the threads that are in no other container.

        With jdk.trackAllThreads off, as it is by default up to JDK 20, the root container only counts.
        """
        if tracked := self._static(f"{CONTAINERS}$RootContainer$TrackingRootContainer", "VTHREADS"):
            self._add_keys(tracked)
            return
        for counting in (f"{CONTAINERS}$RootContainer$CountingRootContainer", f"{CONTAINERS}$RootContainer"):
            if (counter := self._static(counting, "VTHREAD_COUNT")) is not None:
                self.tracks_all = not striped_sum(counter.integer("base"), counter.reference("cells"))
                return
        self.tracks_all = self._static(CONTAINERS, "ROOT_CONTAINER") is None  # If it exists, we cannot read it.

    def _add_container(self, container: JavaObject) -> bool:
        """Add a container's threads, and return whether it has a field that is known to hold them."""
        if container.has_field("flock"):
            container = container.required("flock")
        fields = [field for field in ("virtualThreads", "threads") if container.has_field(field)]
        for field in fields:
            self._add_keys(container.reference(field))
        return bool(fields)

    def _static(self, class_name: str, field: str) -> JavaObject | None:
        for java_class in self._objects.classes.prepared(class_name):
            if java_class.static_field(field):
                value = self._objects.static(java_class, field)
                return value if isinstance(value, JavaObject) else None
        return None


def _keys(key_set: JavaObject | None) -> Iterator[JavaObject]:
    """Yield the members of one of the class library's sets of threads or containers."""
    if key_set is None:
        return
    if (members := items_of(key_set)) is None:
        raise Damaged(f"{key_set!r} is not a set that can be read", key_set.address)
    yield from (member for member in members if isinstance(member, JavaObject))

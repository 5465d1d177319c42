"""Virtual threads, found through the class library's thread containers, and in the heap if those lack some."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ddrshell.backends.hotspot.lazy import Lazy, LazyBulk, is_worth_bulk
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.javalib.collections import items_of, linked
from ddrshell.javalib.collections.concurrent_hash_map import keys_in_bulk
from ddrshell.javalib.collections.layout import striped_sum
from ddrshell.javalib.strings import string_text
from ddrshell.javalib.thread_objects import as_thread, thread_name
from ddrshell.javalib.thread_states import RUNNING, VirtualStates
from ddrshell.model.classes import Classes, JavaClass
from ddrshell.model.fast_path import FAST_PATH_ERRORS
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems

VIRTUAL_THREAD = "java.lang.VirtualThread"
CONTAINERS = "jdk.internal.vm.ThreadContainers"
REGISTRY = "CONTAINER_REGISTRY"
FIRST_RELEASE = 19  # with _vthread in runtime/javaThread.hpp


def virtual_thread_class(types: VmStructs, classes: Lazy[Classes]) -> JavaClass | None:
    loaded = classes().named(VIRTUAL_THREAD) if types.release >= FIRST_RELEASE else []
    return next((java_class for java_class in loaded if java_class.static_base), None)


@dataclass(eq=False, repr=False)
class VirtualThreads:
    """`threads` are those that the class library tracks, by id. Unless `tracks_all`, the heap may hold others."""

    _types: VmStructs
    problems: Problems
    _objects: HotSpotObjects
    _bulk: LazyBulk
    java_class: JavaClass
    _platform: Sequence[JavaThread]

    def __post_init__(self) -> None:
        self._states = VirtualStates(self._objects, self.java_class)
        self._carriers: dict[int, JavaThread] = {}
        self._seen: dict[int, None] = {}
        self._unvisited = [JavaObject(self._objects, thread.object) for thread in self._platform if thread.object]
        self.tracks_all = True
        for carrier in self._platform:
            with self.problems.guard(f"the virtual thread on {carrier.name}"):
                self._add_mounted(carrier)
        with self.problems.guard("the root container of virtual threads"):
            self._add_root()
        with self.problems.guard("the registry of thread containers"):
            self._add_registered()
        while self._unvisited:
            owner = self._unvisited.pop()
            with self.problems.guard(f"the structured scopes of the thread at {owner.address:#x}"):
                self._add_scopes(owner)
        self.threads = _in_order(self._described(list(self._seen)))

    def along_with(self, others: Iterable[JavaObject]) -> list[JavaThread]:
        """Return the tracked threads together with those of these objects, which a search of the heap found."""
        untracked = [java.address for java in others if java.address not in self._seen]
        return _in_order([*self.threads, *self._described(untracked)])

    def _described(self, addresses: Sequence[int]) -> list[JavaThread]:
        if is_worth_bulk(len(addresses)):
            import numpy as np

            with suppress(*FAST_PATH_ERRORS):
                ids, states, names = self._bulk().fields(np.array(addresses, np.int64), "tid", "state", "name").tolist()
                texts = {name: string_text(JavaObject(self._objects, name)) if name else "" for name in set(names)}
                return list(map(self._thread, addresses, ids, states, [texts[name] for name in names]))
        threads = []
        for address in addresses:
            with self.problems.guard(f"the virtual thread at {address:#x}"):
                java = JavaObject(self._objects, address)
                threads.append(self._thread(address, java.integer("tid"), java.integer("state"), thread_name(java)))
        return threads

    def _add(self, java: JavaObject) -> None:
        if java.address not in self._seen and java.java_class is self.java_class:
            self._seen[java.address] = None
            self._unvisited.append(java)

    def _add_keys(self, key_set: JavaObject | None) -> None:
        table = key_set.required("map").reference("table") if key_set else None  # It stays long as its threads end.
        if key_set and table and is_worth_bulk(table.array_length):
            with suppress(*FAST_PATH_ERRORS):
                keys = keys_in_bulk(bulk := self._bulk(), key_set.required("map"))
                threads = keys[dict(bulk.by_class(keys)).get(self.java_class, slice(0))]
                with_scopes = threads[bulk.fields(threads, "headStackableScopes")[0] != 0].tolist()
                self._unvisited += [JavaObject(self._objects, at) for at in with_scopes if at not in self._seen]
                self._seen |= dict.fromkeys(threads.tolist())
                return
        for java in _keys(key_set):
            self._add(java)

    def _add_mounted(self, carrier: JavaThread) -> None:
        current = self._objects.from_field(self._types.view("JavaThread", carrier.address), "_vthread")
        if current and current != carrier.object:
            self._carriers[current] = carrier
            self._add(JavaObject(self._objects, current))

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

    def _add_registered(self) -> None:
        """Add the threads of executors. Where the library has changed, the heap is searched instead."""
        if any(not each.static_field(REGISTRY) for each in self._objects.classes.named(CONTAINERS)):
            self.tracks_all = False
        for reference in _keys(self._static(CONTAINERS, REGISTRY)):
            with self.problems.guard(f"the thread container behind {reference.address:#x}"):
                if (container := reference.reference("referent")) and not self._add_container(container):
                    self.tracks_all = False

    def _add_container(self, container: JavaObject) -> bool:
        """Add a container's threads, and return whether it has a field that is known to hold them."""
        if container.has_field("flock"):
            container = container.required("flock")
        fields = [field for field in ("virtualThreads", "threads") if container.has_field(field)]
        for field in fields:
            self._add_keys(container.reference(field))
        return bool(fields)

    def _add_scopes(self, owner: JavaObject) -> None:
        """Add the threads of structured concurrency, whose containers only the thread that opened them knows."""
        for scope in linked(as_thread(owner).reference("headStackableScopes"), "previous"):
            self._add_container(scope)

    def _static(self, class_name: str, field: str) -> JavaObject | None:
        for java_class in self._objects.classes.named(class_name):
            if java_class.static_base and java_class.static_field(field):
                value = self._objects.static(java_class, field)
                return value if isinstance(value, JavaObject) else None
        return None

    def _thread(self, address: int, java_id: int, state_number: int, name: str) -> JavaThread:
        carrier, (state, activity) = self._carriers.get(address), self._states.of_number(state_number)
        if carrier is not None and (state, activity) == RUNNING:
            state, activity = carrier.state, carrier.activity
        label = name or f"VirtualThread[#{java_id}]"
        return JavaThread(label, address, address, java_id, None, state, True, activity, True, carrier)


def _keys(key_set: JavaObject | None) -> Iterator[JavaObject]:
    """Yield the members of one of the class library's sets of threads or containers."""
    if key_set is None:
        return
    members = items_of(key_set)
    if members is None:
        raise Damaged(f"{key_set!r} is not a set that can be read", key_set.address)
    yield from (member for member in members if isinstance(member, JavaObject))


def _in_order(threads: Iterable[JavaThread]) -> list[JavaThread]:
    """Return the threads that have started and not yet ended, in the order of their ids."""
    alive = (thread for thread in threads if thread.state not in ("NEW", "TERMINATED"))
    return sorted(alive, key=lambda thread: thread.java_id or 0)

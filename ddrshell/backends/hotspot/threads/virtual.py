"""Virtual threads, found through the class library's thread containers, and in the heap if those lack some."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from ddrshell.backends.hotspot.lazy import LazyBulk, is_worth_bulk
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.javalib.collections.concurrent_hash_map import keys_in_bulk
from ddrshell.javalib.strings import string_text
from ddrshell.javalib.thread_containers import ThreadContainers
from ddrshell.javalib.thread_objects import thread_name
from ddrshell.javalib.thread_states import RUNNING, VirtualStates
from ddrshell.model.classes import JavaClass
from ddrshell.model.fast_path import FAST_PATH_ERRORS
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread

FIRST_RELEASE = 19  # with _vthread in runtime/javaThread.hpp


class VirtualThreads(ThreadContainers):
    """`threads` are those that are mounted or tracked, by id."""

    def __init__(
        self, objects: HotSpotObjects, bulk: LazyBulk, java_class: JavaClass, platform: Sequence[JavaThread]
    ) -> None:
        super().__init__(objects, objects.classes.problems, java_class)
        self._bulk, self._states = bulk, VirtualStates(objects, java_class)
        self._carriers: dict[int, JavaThread] = {}
        for carrier in platform:
            with self.problems.guard(f"the virtual thread on {carrier.name}"):
                current = objects.from_field(objects.classes.types.view("JavaThread", carrier.address), "_vthread")
                if current and current != carrier.object:
                    self._carriers[current] = carrier
                    self._add(JavaObject(objects, current))
        self.search(thread.object for thread in platform)
        self.threads = _in_order(self._described(list(self.tracked)))

    def along_with(self, others: Iterable[JavaObject]) -> list[JavaThread]:
        """Return the tracked threads together with those of these objects, which a search of the heap found."""
        untracked = [java.address for java in others if java.address not in self.tracked]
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

    def _add_keys(self, key_set: JavaObject | None) -> None:
        table = key_set.required("map").reference("table") if key_set else None  # It stays long as its threads end.
        if key_set and table and is_worth_bulk(table.array_length):
            with suppress(*FAST_PATH_ERRORS):
                keys = keys_in_bulk(bulk := self._bulk(), key_set.required("map"))
                threads = keys[dict(bulk.by_class(keys)).get(self.java_class, slice(0))]
                with_scopes = threads[bulk.fields(threads, "headStackableScopes")[0] != 0].tolist()
                self._unvisited |= {JavaObject(self._objects, at): None for at in with_scopes if at not in self.tracked}
                self.tracked |= dict.fromkeys(threads.tolist())
                return
        super()._add_keys(key_set)

    def _thread(self, address: int, java_id: int, state_number: int, name: str) -> JavaThread:
        carrier, (state, activity) = self._carriers.get(address), self._states.of_number(state_number)
        if carrier is not None and (state, activity) == RUNNING:
            state, activity = carrier.state, carrier.activity
        label = name or f"VirtualThread[#{java_id}]"
        return JavaThread(label, address, address, java_id, None, state, True, activity, True, carrier)


def _in_order(threads: Iterable[JavaThread]) -> list[JavaThread]:
    """Return the threads that have started and not yet ended, in the order of their ids."""
    alive = (thread for thread in threads if thread.state not in ("NEW", "TERMINATED"))
    return sorted(alive, key=lambda thread: thread.java_id or 0)

"""Threads that wait for another to initialise a class.

Source: InstanceKlass::initialize_impl in oops/instanceKlass.cpp. The thread waits in an int[0] that the class's mirror
holds. From JDK 19 to 22, but for later updates of 21, it waits in a monitor of the VM's own that no field names.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from ddrshell.backends.hotspot.locks.owners import LockOwners
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.threads.platform import FindNativeThread, words_pushed_by_vm
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.locks import Initialisation, Wait
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread, Threads
from ddrshell.plumbing.problems import Problems, remembered

WITH_VM_MONITOR = range(19, 23)
LOCK_FIELDS = ("init_lock", "<init_lock>", "componentType")


@dataclass(eq=False, repr=False)
class Initialisations:
    _types: VmStructs
    problems: Problems
    _native_thread: FindNativeThread
    _objects: HotSpotObjects
    _threads: Threads
    _owners: LockOwners

    def awaited(self, thread: JavaThread, wait: Wait | None) -> Initialisation | None:
        """Return the initialisation that a thread waits for, given the monitor that it waits in, if any."""
        if wait:
            if wait.relation != "waiting" or self._objects.class_of(wait.object).name != "int[]":
                return None
            return next((each for each, lock in self._running().items() if lock == wait.object), None)
        running = thread.carrier or thread
        if self._types.release not in WITH_VM_MONITOR or running.activity != "blocked in the VM":
            return None
        if not any(frame.kind != "native" for frame in self._threads.frames(thread)[:1]):
            return None
        lockless = {each.java_class.address: each for each, lock in self._running().items() if not lock}
        words = words_pushed_by_vm(self._types, self._native_thread, running) if lockless else ()
        return next((each for word in words if (each := lockless.get(word)) and each.thread is not thread), None)

    @remembered
    def _running(self) -> Mapping[Initialisation, int]:
        """Return each running initialisation's lock. All classes are asked, as one awaiting its super has no frame."""
        locks = {}
        state = self._types.offset("InstanceKlass", "_init_state")
        running = self._types.constant("InstanceKlass", "being_initialized")
        for java_class in self._objects.classes.all():
            if not java_class.is_array and self._types.memory.u8(java_class.address + state) == running:
                thread = self._owners.at(self._types.view("InstanceKlass", java_class.address)["_init_thread"])
                mounted = thread and self._threads.mounted_on(thread)
                mirror = JavaObject(self._objects, java_class.mirror)
                held = (mirror.reference(name) for name in LOCK_FIELDS if mirror.has_field(name))
                locks[Initialisation(java_class, mounted or thread)] = next((lock.address for lock in held if lock), 0)
        return locks

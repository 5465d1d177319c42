"""Threads that wait for another to initialise a class.

Source: InstanceKlass::initialize_impl in oops/instanceKlass.cpp. The thread waits in an int[0] that the class's mirror
holds. From JDK 19 to 22, but for later updates of 21, it waits in a monitor of the VM's own that no field names.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.release import feature_release
from ddrshell.backends.hotspot.threads.platform import vm_part_of_stack
from ddrshell.model.classes import JavaClass
from ddrshell.model.locks import Initialisation, Wait
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.problems import remembered
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot

WITH_VM_MONITOR = range(19, 23)
LOCK_FIELDS = ("init_lock", "<init_lock>", "componentType")


class Initialisations:
    def __init__(self, vm: "HotSpot") -> None:
        self._vm, self.problems = vm, vm.problems

    def awaited(self, thread: JavaThread, wait: Wait | None) -> Initialisation | None:
        vm = self._vm
        if wait:
            if wait.relation != "waiting" or vm.objects.class_of(wait.object).name != "int[]":
                return None
            return next((found for found, lock in self._running().items() if lock == wait.object), None)
        running = thread.carrier or thread
        if feature_release(vm.types) not in WITH_VM_MONITOR or running.activity != "blocked in the VM":
            return None
        if not any(frame.kind != "native" for frame in vm.threads.frames(thread)[:1]):
            return None
        stack = vm_part_of_stack(vm, running)
        lockless = {found.java_class.address: found for found, lock in self._running().items() if not lock}
        words = vm.memory.words(stack.start, len(stack) // WORD) if stack and lockless else ()
        return next((found for word in words if (found := lockless.get(word)) and found.thread is not thread), None)

    @remembered
    def _running(self) -> Mapping[Initialisation, int]:
        """Each with its lock. A class that waits for its superclass has no frame, so every class is asked."""
        vm, found = self._vm, {}
        state, running = vm.types.offset("InstanceKlass", "_init_state"), self._state("being_initialized")
        for java_class in vm.classes.all():
            if not java_class.is_array and vm.memory.u8(java_class.address + state) == running:
                thread = vm.locks.owners.at(vm.types.view("InstanceKlass", java_class.address)["_init_thread"])
                mounted = thread and vm.locks.owners.mounted_on(thread)
                found[Initialisation(java_class, mounted or thread)] = self._lock_of(java_class)
        return found

    def _state(self, name: str) -> int:
        return self._vm.types.constant("InstanceKlass", name)

    def _lock_of(self, java_class: JavaClass) -> int:
        mirror = JavaObject(self._vm.objects, java_class.mirror)
        locks = (mirror.reference(name) for name in LOCK_FIELDS if mirror.has_field(name))
        return next((lock.address for lock in locks if lock), 0)

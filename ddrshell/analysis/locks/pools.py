"""The executors that a VM's threads work for."""

from collections.abc import Sequence
from functools import partial

from ddrshell.javalib.executors import Executor, enlist
from ddrshell.javalib.frame_pools import frame_pools
from ddrshell.model.objects import JavaObject, NamedObject
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm
from ddrshell.plumbing.problems import remembered


class UnplacedObject(NamedObject):
    """An object that the text implies, and gives no number: a pool, or a class that a thread waits for."""

    def __init__(self, vm: Vm, class_name: str) -> None:
        super().__init__(vm, 0, class_name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UnplacedObject) and other.class_name == self.class_name

    __hash__ = NamedObject.__hash__


class Pools:
    """Pools are found through their threads, so one that has no thread at the moment is not."""

    def __init__(self, vm: Vm) -> None:
        self._vm, self.problems = vm, vm.problems

    @remembered
    def all(self) -> Sequence[Executor]:
        vm = self._vm
        if not vm.has(Service.OBJECTS):
            locks = vm.require(Service.MONITORS)  # A dump without those has few threads' frames.
            stacks = ((thread, vm.threads.frames(thread)) for thread in vm.threads.platform())
            return frame_pools(stacks, locks.awaited, partial(UnplacedObject, vm))
        pools: dict[JavaObject, Executor] = {}
        for thread in self._vm.threads.platform():
            with self.problems.guard(f'the executor of "{thread.name}"'):
                if java := self._vm.objects.wrap(thread.object):
                    enlist(thread, java, self._vm.threads.frames, pools)
        return list(pools.values())

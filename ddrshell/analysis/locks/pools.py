"""The executors that a VM's threads work for."""

from collections.abc import Sequence

from ddrshell.javalib.executors import Executor, enlist
from ddrshell.model.objects import JavaObject
from ddrshell.model.vm import Vm
from ddrshell.plumbing.problems import remembered


class Pools:
    """Pools are found through their threads, so one that has no thread at the moment is not."""

    def __init__(self, vm: Vm) -> None:
        self._vm, self.problems = vm, vm.problems

    @remembered
    def all(self) -> Sequence[Executor]:
        pools: dict[JavaObject, Executor] = {}
        for thread in self._vm.threads.platform():
            with self.problems.guard(f'the executor of "{thread.name}"'):
                if java := self._vm.objects.wrap(thread.object):
                    enlist(thread, java, self._vm.threads.frames, pools)
        return list(pools.values())

"""All roots: those that follow from the VM-neutral model, and the backend's."""

from collections.abc import Iterator

from ddrshell.analysis.locks.ownership import Locking
from ddrshell.model.roots import RootGroup
from ddrshell.model.threads import JavaThread
from ddrshell.model.vm import Vm
from ddrshell.progress import progress


def root_groups(vm: Vm) -> list[RootGroup]:
    """Those that explain an object best come first."""
    groups, locking = list(_class_roots(vm)), Locking(vm)
    threads = vm.threads.all()
    with progress("Reading stacks", len(threads)) as show:
        for done, thread in enumerate(threads):
            with vm.problems.guard(f'the roots of "{thread.name}"'):
                groups.extend(_thread_roots(vm, locking, thread))
            show(done)
    with vm.problems.guard("the VM's roots"):
        groups.extend(vm.roots.of_vm())
    return [group for group in groups if len(group.objects)]


def _class_roots(vm: Vm) -> Iterator[RootGroup]:
    mirrors, loaders = [], set()
    for java_class in vm.classes.all():
        with vm.problems.guard(f"the class {java_class.name}"):
            if vm.roots.is_permanent(java_class) and java_class.mirror:
                mirrors.append(java_class.mirror)
                loaders.add(java_class.loader)
    yield RootGroup("class", mirrors, "never unloaded")
    yield RootGroup("class loader", sorted(loaders - {0}), "never unloaded")


def _thread_roots(vm: Vm, locking: Locking, thread: JavaThread) -> Iterator[RootGroup]:
    yield RootGroup("thread", [thread.object] if thread.object else [], thread=thread)
    yield from vm.roots.of_thread(thread)
    monitors = [hold.object for hold in locking.monitor_holds(thread)]
    if (wait := locking.wait_of(thread)) and wait.relation != "parked":
        monitors.append(wait.object)
    yield RootGroup("monitor", monitors, thread=thread)

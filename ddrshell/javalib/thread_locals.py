"""The values of a ThreadLocal. Source: java/lang/ThreadLocal.java, JDK 8 to 25."""

from collections.abc import Iterator

from ddrshell.javalib.collections.hash_maps import thread_local_entry
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.model.threads import JavaThread
from ddrshell.model.vm import Vm


def values_by_thread(vm: Vm, local: JavaObject) -> Iterator[tuple[JavaThread, JavaValue]]:
    """Yield each thread that has a value of the ThreadLocal, with that value."""
    is_inheritable = local.java_class.extends("java.lang.InheritableThreadLocal")
    field = "inheritableThreadLocals" if is_inheritable else "threadLocals"
    for thread in (thread for thread in vm.threads.all() if thread.object):
        with vm.problems.guard(f'the thread-locals of "{thread.name}"'):
            mapping = JavaObject(vm.objects, thread.object).field_of("java.lang.Thread", field)
            if entry := thread_local_entry(mapping, local):
                yield thread, entry.expect("value")

"""Source: java/lang/ThreadLocal.java, JDK 8 to 25."""

from collections.abc import Iterator

from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.model.threads import JavaThread
from ddrshell.model.vm import Vm

THREAD_LOCAL = "java.lang.ThreadLocal"


def values_by_thread(vm: Vm, local: JavaObject) -> Iterator[tuple[JavaThread, JavaValue]]:
    """Each thread keeps its own, in an open table by the variable's hash."""
    field = (
        "inheritableThreadLocals" if local.java_class.extends("java.lang.InheritableThreadLocal") else "threadLocals"
    )
    start = local.field_of(THREAD_LOCAL, "threadLocalHashCode")
    for thread in (thread for thread in vm.threads.all() if thread.object):
        with vm.problems.guard(f'the thread-locals of "{thread.name}"'):
            mapping = JavaObject(vm.objects, thread.object).field_of("java.lang.Thread", field)
            table = mapping.reference("table") if isinstance(mapping, JavaObject) else None
            for step in range(table.array_length) if table else ():
                entry = table[((start if isinstance(start, int) else 0) + step) % table.array_length] if table else None
                if not isinstance(entry, JavaObject):
                    break
                if entry.expect("referent") == local:
                    yield thread, entry.expect("value")

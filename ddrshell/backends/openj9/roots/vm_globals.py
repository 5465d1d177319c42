"""The tables and queues in which the VM as a whole keeps objects."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ddrshell.backends.openj9.gc.object_lists import list_holders
from ddrshell.backends.openj9.pools import hash_table_words, pool_elements, pool_words
from ddrshell.layout.types import Struct
from ddrshell.model.roots import RootGroup
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded, chain

if TYPE_CHECKING:
    from ddrshell.backends.openj9.vm import OpenJ9

MAX_STRING_TABLES = 1 << 12
MAX_QUEUED = 200_000_000


def root_tables(vm: "OpenJ9") -> Iterator[tuple[RootGroup, Iterator[int]]]:
    """Each as an empty group and its words, which are read on demand, so that damage costs only one table."""
    extensions = vm.gc_extensions.cast("MM_GCExtensions")
    yield RootGroup("JNI global", ()), _handles(vm, "jniGlobalReferences")
    yield RootGroup("JNI global", (), weak=True), _handles(vm, "jniWeakGlobalReferences")
    yield RootGroup("VM", (), "string table", weak=bool(extensions["collectStringConstants"])), _strings(extensions)
    yield RootGroup("VM", (), "finalizer queue"), finalizer_queue(vm, extensions)
    yield RootGroup("VM", (), "objects with finalizers", weak=True), _unfinalized(vm)
    yield RootGroup("VM", (), "pending references"), _pending_references(vm, extensions)
    yield RootGroup("VM", (), "JVMTI tags", weak=True), _tagged(vm)


def _handles(vm: "OpenJ9", pool: str) -> Iterator[int]:
    yield from pool_words(vm.java_vm.follow(pool))


def _strings(extensions: Struct) -> Iterator[int]:
    types, strings = extensions.types, extensions.follow("stringTable")
    count = bounded(strings["_tableCount"], MAX_STRING_TABLES, "the number of string tables", strings.address)
    for table in types.memory.words(strings["_table"], count):
        yield from hash_table_words(types.view("J9HashTable", table))


def finalizer_queue(vm: "OpenJ9", extensions: Struct) -> Iterator[int]:
    """Dead objects whose finalizers have yet to run."""
    queues = extensions.follow("finalizeListManager")
    for head in ("_systemFinalizableObjects", "_defaultFinalizableObjects"):
        yield from _finalizable(vm, queues[head])


def _unfinalized(vm: "OpenJ9") -> Iterator[int]:
    """Those that no collection has found dead yet."""
    threads = [vm.types.view("J9VMThread", thread.address) for thread in vm.threads.platform()]
    for holder in list_holders(vm, "unfinalized", threads):
        yield from _finalizable(vm, holder["_head"])


def _finalizable(vm: "OpenJ9", head: int) -> Iterator[int]:
    """Each class has the link at an offset of its own."""

    def following(address: int) -> int:
        java_class = vm.objects.class_of(address)
        if not (link := java_class.view["finalizeLinkOffset"]):
            raise Damaged(f"the {java_class.name} at {address:#x} has no finalizer", address)
        return vm.objects.current(vm.objects.stored_pointer(address + link))

    return chain(vm.objects.current(head), following, limit=MAX_QUEUED)


def _pending_references(vm: "OpenJ9", extensions: Struct) -> Iterator[int]:
    """Reference objects that the collector has cleared, and that are not in their queues yet."""
    objects, link = vm.objects, extensions.follow("accessBarrier")["_referenceLinkOffset"]
    head = objects.current(extensions.follow("finalizeListManager")["_referenceObjects"])
    yield from chain(head, lambda address: objects.current(objects.stored_pointer(address + link)), limit=MAX_QUEUED)


def _tagged(vm: "OpenJ9") -> Iterator[int]:
    if agents := vm.java_vm.follow("jvmtiData", as_type="J9JVMTIData"):
        for environment in pool_elements(agents.follow("environments")):
            if tags := vm.types.view("J9JVMTIEnv", environment).follow("objectTagTable"):
                yield from hash_table_words(tags)

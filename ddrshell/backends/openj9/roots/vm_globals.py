"""The tables and queues in which the VM as a whole keeps objects."""

from collections.abc import Iterator

from ddrshell.backends.openj9.gc.object_lists import list_holders
from ddrshell.backends.openj9.objects import OpenJ9Objects
from ddrshell.backends.openj9.pools import hash_table_words, pool_elements, pool_words
from ddrshell.backends.openj9.structures import Lazy, gc_extensions
from ddrshell.layout.types import Struct
from ddrshell.model.roots import STRING_TABLE, RootGroup
from ddrshell.model.threads import Threads
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded, chain

MAX_STRING_TABLES = 1 << 12
MAX_QUEUED = 200_000_000


def root_tables(
    java_vm: Struct, objects: Lazy[OpenJ9Objects], threads: Threads, problems: Problems
) -> Iterator[tuple[RootGroup, Iterator[int]]]:
    """Yield each table as an empty group and its words. Those are read on demand, so damage costs only one table."""
    extensions = gc_extensions(java_vm, "MM_GCExtensions")
    yield RootGroup("JNI global", ()), _handles(java_vm, "jniGlobalReferences")
    yield RootGroup("JNI global", (), weak=True), _handles(java_vm, "jniWeakGlobalReferences")
    yield RootGroup("VM", (), STRING_TABLE, weak=bool(extensions["collectStringConstants"])), _strings(extensions)
    yield RootGroup("VM", (), "finalizer queue"), finalizer_queue(extensions, objects)
    lists = list_holders(java_vm, "unfinalized", threads, problems)
    unfinalized = (address for holder in lists for address in _finalizable(objects(), holder["_head"]))
    yield RootGroup("VM", (), "objects with finalizers", weak=True), unfinalized
    yield RootGroup("VM", (), "pending references"), _pending_references(extensions, objects)
    yield RootGroup("VM", (), "JVMTI tags", weak=True), _tagged_by_agents(java_vm)


def _handles(java_vm: Struct, pool: str) -> Iterator[int]:
    yield from pool_words(java_vm.follow(pool))


def _strings(extensions: Struct) -> Iterator[int]:
    types, strings = extensions.types, extensions.follow("stringTable")
    count = bounded(strings["_tableCount"], MAX_STRING_TABLES, "the number of string tables", strings.address)
    for table in types.memory.words(strings["_table"], count):
        yield from hash_table_words(types.view("J9HashTable", table))


def finalizer_queue(extensions: Struct, objects: Lazy[OpenJ9Objects]) -> Iterator[int]:
    """Yield the dead objects whose finalizers have yet to run."""
    queues = extensions.follow("finalizeListManager")
    for head in ("_systemFinalizableObjects", "_defaultFinalizableObjects"):
        yield from _finalizable(objects(), queues[head])


def _finalizable(objects: OpenJ9Objects, head: int) -> Iterator[int]:
    """Yield the objects in a list of finalizable ones. Each class has the link at an offset of its own."""

    def following(address: int) -> int:
        java_class = objects.class_of(address)
        if not (link := java_class.view["finalizeLinkOffset"]):
            raise Damaged(f"the {java_class.name} at {address:#x} has no finalizer", address)
        return objects.current(objects.stored_pointer(address + link))

    return chain(objects.current(head), following, limit=MAX_QUEUED)


def _pending_references(extensions: Struct, objects: Lazy[OpenJ9Objects]) -> Iterator[int]:
    """Yield the Reference objects that the collector has cleared, and that are not in their queues yet."""
    model, link = objects(), extensions.follow("accessBarrier")["_referenceLinkOffset"]
    head = model.current(extensions.follow("finalizeListManager")["_referenceObjects"])
    yield from chain(head, lambda address: model.current(model.stored_pointer(address + link)), limit=MAX_QUEUED)


def _tagged_by_agents(java_vm: Struct) -> Iterator[int]:
    if agents := java_vm.follow("jvmtiData", as_type="J9JVMTIData"):
        for environment in pool_elements(agents.follow("environments"), "J9JVMTIEnv"):
            if tags := environment.follow("objectTagTable"):
                yield from hash_table_words(tags)

"""The roots that older VMs keep outside any OopStorage: static variables, and JDK 8's tables.

Source: memory/universe.hpp, JDK 8 to 14; utilities/hashtable.hpp, JDK 8.
"""

from collections.abc import Iterator
from contextlib import suppress

from ddrshell.backends.hotspot.gc.collector import Collector
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.roots.handles import handle_words, resolved
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.roots import STRING_TABLE, RootGroup
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded
from ddrshell.target.memory import WORD

OOP_TYPES = ("oop", "objArrayOop")
MAX_BUCKETS = 1 << 28
SHARED_ENTRY_TAG = 1

# Up to JDK 14, Universe's other objects lie among the exported ones. A word counts if it leads to a valid header.
UNIVERSE_MARGIN = 16 * WORD


def static_roots(types: VmStructs, problems: Problems, objects: HotSpotObjects) -> Iterator[RootGroup]:
    """Yield the objects in static variables: primitive mirrors, preallocated errors, the system loader and so on."""
    for owner, margin in (("Universe", UNIVERSE_MARGIN), ("SystemDictionary", 0), ("JNIHandles", 0)):
        slots = [field.offset for field in types.fields(owner).values() if field.static and field.type in OOP_TYPES]
        if slots:
            with problems.guard(f"the objects of {owner}"):
                held = resolved(problems, objects.collector.resolve, map(types.memory.u64, slots), owner)
                if margin:
                    held += _objects_between(objects, min(slots) - margin, max(slots) + margin)
                yield RootGroup("VM", list(dict.fromkeys(held)), owner)


def jni_block_roots(types: VmStructs, problems: Problems, collector: Collector) -> Iterator[RootGroup]:
    for field, weak in (("_global_handles", False), ("_weak_global_handles", True)):
        words: list[int] = []
        with problems.guard("the JNI globals"):
            words.extend(handle_words(types, types.view("JNIHandles")[field]))
        yield RootGroup("JNI global", resolved(problems, collector.resolve, words, "a JNI global"), weak=weak)


def string_table_roots(types: VmStructs, problems: Problems, collector: Collector) -> Iterator[RootGroup]:
    read = types.memory.u64
    link = types.offset("BasicHashtableEntry<mtInternal>", "_next")
    literal = types.offset("IntptrHashtableEntry", "_literal")
    words: dict[int, int] = {}  # by entry, which also ends a cycle
    with problems.guard("the string table"):
        table = types.view("StringTable").follow("_the_table", as_type="BasicHashtable<mtInternal>")
        count = bounded(table["_table_size"], MAX_BUCKETS, "the number of buckets", table.address)
        for entry in filter(None, types.memory.words(table["_buckets"], count)):
            try:
                while entry:
                    if entry in words:
                        raise Damaged(f"two links lead to the entry at {entry:#x}", entry)
                    words[entry] = read(entry + literal)
                    entry = read(entry + link) & ~SHARED_ENTRY_TAG
            except Damaged as damage:
                problems.report(f"a bucket of the string table: {damage}", damage.address)
    yield RootGroup("VM", resolved(problems, collector.resolve, words.values(), None), STRING_TABLE, weak=True)


def _objects_between(objects: HotSpotObjects, start: int, end: int) -> Iterator[int]:
    for word in objects.memory.words(start, (end - start) // WORD):
        with suppress(Damaged):
            if target := objects.from_word(word):
                objects.class_of(target)
                yield target

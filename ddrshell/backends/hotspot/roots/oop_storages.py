"""The OopStorages, in which the VM has kept its global handles since JDK 11.

Source: gc/shared/oopStorage.hpp and oopStorage.inline.hpp, JDK 11 to 25.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property

from ddrshell.backends.hotspot.gc.collector import Collector
from ddrshell.backends.hotspot.libjvm import Libjvm, text_or_none
from ddrshell.backends.hotspot.roots.handles import WordRange, resolved
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.roots import STRING_TABLE, RootGroup
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded
from ddrshell.target.memory import WORD, Memory

VM_HANDLES = "global handles"
# By the VM's name in lower case. Any other storage goes by its own name.
DETAILS = {
    "stringtable weak": STRING_TABLE,
    "vm global": VM_HANDLES,
    "vm weak": "weak handles",
    "vm weak oop handles": "weak handles",
    "thread oopstorage": "thread handles",
    "resolvedmethodtable weak": "resolved method table",
    "objectsynchronizer weak": "inflated monitors",
}

# OopStorage starts with its name and its array of blocks. Every block must point back to the storage.
STORAGE_NAME, STORAGE_ARRAY = 0, 8
ARRAY_BLOCKS = 24  # after the capacity, the count and a reference count
BLOCK_SLOTS = 64  # then a bit for each slot in use, then the storage
MAX_BLOCKS = 1 << 26
PROBED_BLOCKS = 3  # One damaged block does not hide the storage.
STRING_TABLE_WORDS = 12  # Up to JDK 13, no global points to the string table's storage: the table does.


class OopStorages:
    def __init__(self, types: VmStructs, problems: Problems, libjvm: Libjvm, collector: Collector) -> None:
        self._types, self._problems, self._libjvm, self._collector = types, problems, libjvm, collector
        self._memory = types.memory

    @cached_property
    def names(self) -> dict[int, str]:
        """Return each storage's name by its address. Only JNI's two are exported, but libjvm's globals lead to all."""
        pointers = self._libjvm.outside_pointers(2 * WORD)
        names = self._storage_names(pointers)
        if not any(DETAILS.get(name.lower()) == STRING_TABLE for name in names.values()):
            inner: set[int] = set()
            for pointer in (pointer for pointer in pointers if pointer % WORD == 0):
                with suppress(Damaged):
                    inner.update(self._memory.words(pointer, STRING_TABLE_WORDS))
            names |= self._storage_names(sorted(inner))
        return names

    def has_all_usual(self) -> bool:
        """Return whether those that are never empty were found. Strong handles replace Universe's static variables."""
        usual = {STRING_TABLE} if self._types.has("Universe", "_main_thread_group") else {STRING_TABLE, VM_HANDLES}
        return usual <= {DETAILS.get(name.lower()) for name in self.names.values()}

    def roots(self, claimed: Collection[int]) -> Iterator[RootGroup]:
        """Yield a group for each storage, less the `claimed` slots, which are reported as some thread's."""
        jni = self._types.view("JNIHandles")
        for field, weak in (("_global_handles", False), ("_weak_global_handles", True)):
            yield RootGroup("JNI global", self._objects(jni[field], "the JNI globals", weak, ()), weak=weak)
        for storage, name in self.names.items():
            if storage not in (jni["_global_handles"], jni["_weak_global_handles"]):
                detail, weak = DETAILS.get(name.lower(), name), "weak" in name.lower()
                objects = self._objects(storage, f"the VM's {detail}", weak, () if weak else claimed)
                yield RootGroup("VM", objects, detail, weak=weak)

    def _storage_names(self, candidates: list[int]) -> dict[int, str]:
        storages = (address for address in candidates if address % WORD == 0 and is_storage(self._memory, address))
        return {at: name for at in storages if (name := text_or_none(self._memory, at + STORAGE_NAME))}

    def _objects(self, storage: int, what: str, weak: bool, claimed: Collection[int]) -> list[int]:
        words: list[int] = []
        with self._problems.guard(what):
            for block in self._memory.words(*storage_blocks(self._memory, storage)):
                with self._problems.guard(what):
                    *held, _, owner = self._memory.words(block, BLOCK_SLOTS + 2)  # A slot that is not in use is null.
                    if owner != storage:
                        raise Damaged(f"the block at {block:#x} does not belong to the storage at {storage:#x}", block)
                    slots = zip(WordRange(block, BLOCK_SLOTS).slots, held, strict=True)
                    words += (word for slot, word in slots if slot not in claimed) if claimed else held
        return resolved(self._problems, self._collector.resolve, words, None if weak else what)


def storage_blocks(memory: Memory, storage: int) -> WordRange:
    array = memory.u64(storage + STORAGE_ARRAY)
    capacity, count = memory.words(array, 2)
    return WordRange(array + ARRAY_BLOCKS, bounded(count, min(capacity, MAX_BLOCKS), "the number of blocks", array))


def is_storage(memory: Memory, address: int) -> bool:
    """Return whether a block points back to the address. An empty storage has none, and is of no interest."""
    try:
        start, count = storage_blocks(memory, address)
        owners = (block + (BLOCK_SLOTS + 1) * WORD for block in memory.words(start, min(count, PROBED_BLOCKS)))
        return any(memory.readable(owner, WORD) and memory.u64(owner) == address for owner in owners)
    except Damaged:
        return False

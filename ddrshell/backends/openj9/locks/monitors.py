"""Lock words, the monitor tables, and a J9VMThread's records of the monitors that it entered."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from ddrshell.backends.openj9.objects import OpenJ9Objects
from ddrshell.backends.openj9.pools import hash_table_entries
from ddrshell.backends.openj9.structures import Lazy
from ddrshell.layout.types import Struct
from ddrshell.model.locks import MonitorRecord
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded, remembered

ListName = Literal["ordinary", "JNI"]
RECORD_LISTS: dict[ListName, str] = {"ordinary": "monitorEnterRecords", "JNI": "jniMonitorEnterRecords"}
MAX_ENTRIES = (1 << 31) - 1


class LockWord(NamedTuple):
    kind: str
    pointer: int = 0  # the owner or the monitor; 0 if nobody holds it
    entries: int = 0


def decode_lock_word(word: int, constants: Mapping[str, int]) -> LockWord:
    """Decode a lock word by J9Object's constants. Above its low byte is the owner, or the inflated monitor."""

    def constant(name: str) -> int:
        return constants.get(f"OBJECT_HEADER_LOCK_{name}", 0)

    if word & constant("INFLATED"):
        return LockWord("inflated", word & ~constant("INFLATED"))
    bits = word & constant("BITS_MASK")
    thread = word - bits
    if not thread:
        return LockWord("unlocked")
    recursions = bits // (constant("FIRST_RECURSION_BIT") or 1)
    # These two name a favoured thread even while it does not hold the lock, so they count from 0.
    if word & constant("LEARNING"):
        kind, count = "learning", bits >> constant("LEARNING_RECURSION_OFFSET")
    elif word & constant("RESERVED"):
        kind, count = "reserved", recursions
    else:
        kind, count = "flat", recursions + 1
    return LockWord(kind, thread if count else 0, count)


class Monitors:
    """What the monitors say in terms of the VM's structures. It needs no list of threads, which depends on it."""

    def __init__(self, java_vm: Struct, problems: Problems, objects: Lazy[OpenJ9Objects]) -> None:
        self.java_vm, self._types, self.problems, self.objects = java_vm, java_vm.types, problems, objects

    def lock_word(self, address: int) -> LockWord:
        objects, word = self.objects(), 0
        offset = objects.class_of(address).lock_offset
        if offset is not None:
            word = objects.read_word(address + offset)
        elif monitor := self.by_object().get(address):
            word = objects.read_word(monitor.address_of("alternateLockword"))
        return decode_lock_word(word, self._types.constants("J9Object"))

    def object_of(self, object_monitor: Struct) -> int:
        return self.objects().current(object_monitor.follow("monitor")["userData"])

    def entries_by(self, vm_thread: Struct, address: int) -> int:
        """Return how often the code on a J9VMThread has entered an object, by its lock word."""
        word = self.lock_word(address)
        if word.kind != "inflated":
            return word.entries if word.pointer == vm_thread.address else 0
        object_monitor = self._types.view("J9ObjectMonitor", word.pointer)
        is_own, monitor = self.object_of(object_monitor) == address, object_monitor.follow("monitor")
        return monitor["count"] if is_own and monitor["owner"] == vm_thread["osThread"] else 0

    def entries_by_frames(self, vm_thread: Struct, address: int) -> int:
        """Return `entries_by`, less the entries that were made through JNI."""
        if entries := self.entries_by(vm_thread, address):
            entries -= sum(record.count for record in self.records(vm_thread, "JNI") if record.object == address)
        return entries

    def records(self, holder: Struct, name: ListName) -> Iterator[MonitorRecord]:
        """Yield one list of monitor records of a J9VMThread or a J9VMContinuation."""
        if not (holder and holder.has(RECORD_LISTS[name])):
            return
        for record in holder.follow(RECORD_LISTS[name], as_type="J9MonitorEnterRecord").linked("next"):
            address, target = record.address, self.objects().current(record["object"])
            if not self.objects().regions.contains(target):
                raise Damaged(f"the record at {address:#x} names {target:#x}, which is not on the heap", address)
            count = bounded(record["dropEnterCount"], MAX_ENTRIES, "the entry count of the record", address)
            # Stacks move when they grow, so the frame is kept as a distance from the stack's end.
            frame = holder.follow("stackObject")["end"] - record["arg0EA"] if record["arg0EA"] else None
            yield MonitorRecord(name, address, record.address_of("object"), target, count, frame)

    @remembered
    def by_object(self) -> dict[int, Struct]:
        """Return the J9ObjectMonitor of each object that has one."""
        monitors = {}
        with self.problems.guard("the list of monitor tables"):
            for entry in self.java_vm.follow("monitorTableList", as_type="J9MonitorTableListEntry").linked("next"):
                table = entry.follow("monitorTable")
                with self.problems.guard(f"the monitor table at {table.address:#x}"):
                    for monitor in hash_table_entries(table, "J9ObjectMonitor"):
                        with self.problems.guard(f"the monitor at {monitor.address:#x}"):
                            monitors[self.object_of(monitor)] = monitor
        return monitors

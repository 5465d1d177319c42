"""The memory of the whole process against what the JVM counts and against its limit, and who owns the rest."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from ddrshell.analysis.facts.resource_owners import KEPT, owned
from ddrshell.analysis.heap.queries import Heap
from ddrshell.analysis.native.c_heap import c_heap, chunks_of
from ddrshell.javalib.zip_streams import DEFLATER, INFLATER, native_bytes
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.vitals import MemoryArea
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import ShellError

RESIDENT = re.compile(r"^VmRSS:\s+(\d{1,15}) kB", re.MULTILINE)
PHYSICAL_MEMORY = "_ZN2os5Linux16_physical_memoryE"  # os_linux.cpp, JDK 8 to 27
DIRECT_BUFFER = "java.nio.DirectByteBuffer"
MAPPING = ("cleaner!=null", "fd!=null")  # A slice has no cleaner.
SAMPLED = 200
COUNTED = ("heap", "metaspace", "code cache", "direct buffers")
# What a VM takes from malloc for its compilers, symbols and collector: this, as much as its classes, and a share.
OWN_BYTES = 64 << 20
OWN_HEAP_SHARE = 0.1


class Footprint(NamedTuple):
    """Sizes are in bytes. None is what the dump does not tell."""

    counted: int  # in use in the heap, metaspace, code cache and direct buffers
    resident: int | None = None
    malloc: int | None = None  # that it has from the system
    arenas: int | None = None
    beyond: int | None = None  # of `malloc`, what direct buffers and a generous share for the VM leave over
    committed: int | None = None  # `counted` and `malloc` together; stacks and libraries are not in it

    @property
    def total(self) -> int | None:
        return self.resident or self.committed


class MallocUse(NamedTuple):
    free: int
    block_size: int  # of the blocks in the arenas that take most
    blocks: int


class MemoryLimit(NamedTuple):
    size: int
    source: str


class NativeOwners(NamedTuple):
    """The objects of one class that have native memory, and are all dropped or all kept."""

    owner_class: str
    is_dropped: bool
    objects: int
    bytes: int  # an estimate
    example: JavaObject


def footprint_of(vm: Vm, areas: Mapping[str, MemoryArea]) -> Footprint:
    target = vm.target
    used = {name: areas[name].used or 0 if name in areas else 0 for name in COUNTED}
    told = RESIDENT.search(target.readings.files.get("status", ""))
    counted, resident = sum(used.values()), int(told[1]) << 10 if told else None
    with vm.problems.held_back():  # A core may well lack the C library, and the answer says that malloc is unknown.
        heap = vm.problems.attempt("malloc's arenas", lambda: c_heap(target))
    if heap is None:
        return Footprint(counted, resident)
    java_heap = areas["heap"].committed or 0 if "heap" in areas else 0
    own = OWN_BYTES + used["metaspace"] + int(java_heap * OWN_HEAP_SHARE)
    beyond = max(heap.committed - used["direct buffers"] - own, 0)
    if resident is not None:  # Pages that were never touched, or were given back, do no harm.
        beyond = min(beyond, max(resident - counted, 0))
    committed = counted + max(heap.committed - used["direct buffers"], 0)
    return Footprint(counted, resident, heap.committed, heap.arenas, beyond, committed)


def malloc_use(vm: Vm) -> MallocUse | None:
    """Return None unless all the chunks of glibc's arenas can be walked."""
    heap = c_heap(vm.target)
    chunks = heap and chunks_of(vm.target.memory, heap)
    if not chunks:
        return None
    return MallocUse(chunks.free, *max(chunks.sizes.items(), key=lambda each: each[0] * each[1], default=(0, 0)))


def memory_limit(vm: Vm) -> MemoryLimit | None:
    """Return the least of the limits that the dump tells."""
    return min(_limits(vm), default=None)


def _limits(vm: Vm) -> Iterator[MemoryLimit]:
    target = vm.get(Service.PROCESS)
    if target is None:
        return
    told = target.readings.files.get("memory_limit", "").strip()
    if re.fullmatch(r"[1-9]\d{0,17}", told, re.ASCII):
        yield MemoryLimit(int(told), "the container's limit")
    with vm.problems.held_back(), suppress(ShellError):  # A limit that cannot be read is said to be unknown.
        for flag in vm.flags():
            # HotSpot sets it to the container's or the machine's memory if it was given a percentage of that.
            if flag.name == "MaxRAM" and flag.origin != "default" and isinstance(flag.value, int) and flag.value > 0:
                yield MemoryLimit(flag.value, "-XX:MaxRAM")
        for module in target.modules.named("libjvm.so"):
            table = target.symbols.of(module)
            symbol = table[table.linker_names.index(PHYSICAL_MEMORY)] if PHYSICAL_MEMORY in table.linker_names else None
            if symbol and (size := target.memory.u64(symbol.address)):
                yield MemoryLimit(size, "the machine's memory")


def mapped_owners(vm: Vm, heap: Heap, area: MemoryArea) -> NativeOwners | None:
    """Return the mapped buffers that are garbage and still mapped, or None if there are none."""
    classes, count = vm.classes.named(DIRECT_BUFFER), area.members or 0
    if not (classes and count):
        return None
    every, live = (heap.instances(classes, live=live, where=MAPPING) for live in (False, True))
    dropped = min(count, len(every)) - len(live)  # The counter leaves out what is unmapped, and has segments too.
    example = next((each for each in every.sample(SAMPLED) if heap.strength(each) not in KEPT), None)
    if dropped <= 0 or example is None:
        return None
    return NativeOwners(DIRECT_BUFFER, True, dropped, (area.used or 0) * dropped // count, example)


def native_owners(vm: Vm, heap: Heap) -> list[NativeOwners]:
    """Return the groups, the largest first."""
    vm.require(Service.FIELDS)
    groups: dict[tuple[str, bool], list[tuple[JavaObject, int]]] = {}
    for name in (DEFLATER, INFLATER):
        for member, is_dropped in owned(vm, heap, name, lambda each: [(each, size) for size in native_bytes(each)]):
            groups.setdefault((name, is_dropped), []).append(member)
    owners = (
        NativeOwners(*key, len(members), sum(size for _, size in members), members[len(members) // 2][0])
        for key, members in groups.items()
    )
    return sorted(owners, key=lambda group: -group.bytes)

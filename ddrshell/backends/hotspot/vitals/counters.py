"""The performance counters that jstat reads."""

from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.plumbing.errors import Fault, Unsupported
from ddrshell.plumbing.problems import bounded

MAX_COUNTERS = 100_000
MAX_ENTRY = 1 << 20  # bytes


def counters(types: VmStructs) -> dict[str, int]:
    """Return the counters that are numbers, by name."""
    prologue, values = types.view("PerfMemory").follow("_prologue"), {}
    if not prologue:
        raise Unsupported("this JVM ran with -XX:-UsePerfData, so it has no counters")
    try:
        address = prologue.address + prologue["entry_offset"]
    except Fault:
        raise Unsupported("the core leaves out the shared file that holds the VM's counters") from None
    for _ in range(bounded(prologue["num_entries"], MAX_COUNTERS, "the number of counters", prologue.address)):
        entry = types.view("PerfDataEntry", address)
        if not entry["vector_length"]:
            name = types.memory.c_string(address + entry["name_offset"])
            values[name] = types.memory.i64(address + entry["data_offset"])
        address += bounded(entry["entry_length"], MAX_ENTRY, "the size of a counter", address)
    return values

"""The named routines in the interpreter and in blobs of stubs.

Source: StubCodeDesc in runtime/stubCodeGenerator.hpp, and interpreter/interpreter.hpp, JDK 8 to 25.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ddrshell.model.code import Generated
from ddrshell.plumbing.problems import chain

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot

STUB_LIST = "_ZN12StubCodeDesc5_listE"
MAX_STUBS = 10_000


def codelet_code(vm: "HotSpot", codelet: int) -> int:
    """Where the instructions of a piece of the interpreter start. Check: decoding from there meets its pcs."""
    end = codelet + vm.types.size("InterpreterCodelet")
    alignment = vm.flag("CodeEntryAlignment")
    return end + -end % (alignment if isinstance(alignment, int) and alignment > 0 else 1)


def stub_routines(vm: "HotSpot") -> Iterator[Generated]:
    """The named routines inside a blob of stubs, if libjvm has its local symbols.

    A node has its link, its group, its name, in old releases a number, then its start and end.
    Check: those two lie in one blob of the code cache.
    """
    table, cache = vm.target.symbols.of(vm.libjvm), vm.threads.unwinder.code
    if STUB_LIST not in table.linker_names:
        return
    first = vm.memory.u64(table[table.linker_names.index(STUB_LIST)].address)
    for node in chain(first, vm.memory.u64, limit=MAX_STUBS):
        _, _, name, *rest = vm.memory.words(node, 6)
        for start, end in (rest[:2], rest[1:]):
            if (blob := cache.blob_at(start)) and start < end <= blob.end:
                yield Generated("stub", vm.memory.c_string(name), start, end)
                break

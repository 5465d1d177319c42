"""The named routines in the interpreter and in blobs of stubs.

Source: StubCodeDesc in runtime/stubCodeGenerator.hpp, and interpreter/interpreter.hpp, JDK 8 to 25.
"""

from collections.abc import Iterator

from ddrshell.backends.hotspot.code.cache import CodeCache
from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.libjvm import Libjvm
from ddrshell.layout.types import Types
from ddrshell.model.code import Generated
from ddrshell.plumbing.problems import chain

STUB_LIST = "_ZN12StubCodeDesc5_listE"
MAX_STUBS = 10_000


def codelet_code(types: Types, flags: FlagTable, codelet: int) -> int:
    """Return where the instructions of a piece of the interpreter start. Check: decoding from there meets its pcs."""
    end, alignment = codelet + types.size("InterpreterCodelet"), flags.value("CodeEntryAlignment")
    return end + -end % (alignment if isinstance(alignment, int) and alignment > 0 else 1)


def stub_routines(libjvm: Libjvm, cache: CodeCache) -> Iterator[Generated]:
    """Yield the named routines inside the blobs of stubs, if libjvm has its local symbols.

    A node has its link, its group, its name, in old releases a number, then its start and end.
    Check: those two lie in one blob of the code cache.
    """
    memory, table = libjvm.memory, libjvm.target.symbols.of(libjvm.module)
    if STUB_LIST not in table.linker_names:
        return
    for node in chain(memory.u64(table[table.linker_names.index(STUB_LIST)].address), memory.u64, limit=MAX_STUBS):
        _, _, name, *rest = memory.words(node, 6)
        for start, end in (rest[:2], rest[1:]):
            if (blob := cache.blob_at(start)) and start < end <= blob.end:
                yield Generated("stub", memory.c_string(name), start, end)
                break

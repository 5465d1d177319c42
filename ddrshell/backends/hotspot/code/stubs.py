"""The named routines in the interpreter and in blobs of stubs.

Source: StubCodeDesc in runtime/stubCodeGenerator.hpp, and interpreter/interpreter.hpp, JDK 8 to 25.
"""

from collections.abc import Iterator

from ddrshell.backends.hotspot.code.cache import CodeCache
from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.probing import libjvm_of
from ddrshell.layout.types import Types
from ddrshell.model.code import Generated
from ddrshell.plumbing.problems import chain
from ddrshell.target.process import Target

STUB_LIST = "_ZN12StubCodeDesc5_listE"
MAX_STUBS = 10_000


class Stubs:
    def __init__(self, target: Target, types: Types, flags: FlagTable, code_cache: Lazy[CodeCache]) -> None:
        self._target, self._memory, self._types, self._flags = target, types.memory, types, flags
        self._code_cache = code_cache
        self._libjvm = libjvm_of(target)

    def codelet_code(self, codelet: int) -> int:
        """Where the instructions of a piece of the interpreter start. Check: decoding from there meets its pcs."""
        end = codelet + self._types.size("InterpreterCodelet")
        alignment = self._flags.value("CodeEntryAlignment")
        return end + -end % (alignment if isinstance(alignment, int) and alignment > 0 else 1)

    def routines(self) -> Iterator[Generated]:
        """The named routines inside a blob of stubs, if libjvm has its local symbols.

        A node has its link, its group, its name, in old releases a number, then its start and end.
        Check: those two lie in one blob of the code cache.
        """
        table = self._target.symbols.of(self._libjvm)
        if STUB_LIST not in table.linker_names:
            return
        first = self._memory.u64(table[table.linker_names.index(STUB_LIST)].address)
        for node in chain(first, self._memory.u64, limit=MAX_STUBS):
            _, _, name, *rest = self._memory.words(node, 6)
            for start, end in (rest[:2], rest[1:]):
                if (blob := self._code_cache().blob_at(start)) and start < end <= blob.end:
                    yield Generated("stub", self._memory.c_string(name), start, end)
                    break

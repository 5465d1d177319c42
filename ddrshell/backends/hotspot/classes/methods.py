"""A Method, and the tables that its ConstMethod keeps after the bytecodes.

Source: oops/constMethod.hpp, and CompressedLineNumberReadStream in oops/method.cpp, JDK 8 to 25.
"""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import takewhile
from typing import TYPE_CHECKING

from ddrshell.layout.types import Struct
from ddrshell.model.classes import JavaMethod, LocalVariable
from ddrshell.model.signatures import checked_signature
from ddrshell.plumbing.errors import Damaged, MissingLayout
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.classes.service import HotSpotClasses

SHORT = 2
METHOD_MODIFIERS = 0x1DFF  # Those that a class file can give a method.
LINE_ESCAPE = 0xFF  # Two whole integers follow. Any other byte has five bits of bci and three of line.
ANNOTATIONS = ("method_annotations", "parameter_annotations", "type_annotations", "default_annotations")
# From the end of a ConstMethod backwards. Each table is followed by its length.
TABLES = {
    "method_parameters": "MethodParametersElement",
    "checked_exceptions": "CheckedExceptionElement",
    "exception_table": "ExceptionTableElement",
    "localvariable_table": "LocalVariableTableElement",
}


class HotSpotMethod(JavaMethod):
    def __init__(self, classes: "HotSpotClasses", address: int) -> None:
        if not address or address % WORD:
            raise Damaged(f"{address:#x} is not the address of a method", address)
        self._classes, self._types, self.address = classes, classes.types, address
        method = self._types.view("Method", address)
        self._constant = constant = method.follow("_constMethod")
        self.const_method = constant.address
        # A redefined class's old methods keep their old pool, which still names the class.
        self._pool = constant["_constants"]
        self.owner = classes.at(self._types.view("ConstantPool", self._pool)["_pool_holder"])
        self.name = classes.metadata.pool_symbol(self._pool, constant["_name_index"])
        self.signature = classes.metadata.pool_symbol(self._pool, constant["_signature_index"])
        if not self.signature.startswith("("):
            raise Damaged(f"the method at {address:#x} has no method signature", address)
        self.modifiers = method.low("_access_flags", 2) & METHOD_MODIFIERS
        self.bytecode_start = constant.address + self._types.size("ConstMethod")
        self.bytecode_size = constant["_code_size"]

    @cached_property
    def max_locals(self) -> int:
        return self._constant["_max_locals"]

    @cached_property
    def parameter_slots(self) -> int:
        """Return how many locals the parameters take, `this` included."""
        return self._constant["_size_of_parameters"]

    def line_at(self, bci: int) -> int | None:
        """Return the source line of a bci. A negative one is the entry of a synchronized method, and counts as 0."""
        bci = max(bci, 0)
        try:
            starts, lines = self._line_table
        except MissingLayout as missing:
            self._classes.problems.report(f"line numbers: {missing}")
            return None
        position = bisect_right(starts, bci) - 1
        if position < 0 or bci >= self.bytecode_size:
            return None
        # Of entries with one start, the VM takes the first for that very bci and the last for those after it.
        return lines[starts.index(bci) if starts[position] == bci else position]

    def local_variables(self) -> Sequence[LocalVariable]:
        return self._local_variables

    def exception_table(self) -> list[Struct]:
        return [self._types.view("ExceptionTableElement", address) for address in self._table("exception_table")]

    def _has(self, part: str) -> bool:
        types = self._types
        if self._constant.has("_flags._flags"):
            return bool(self._constant["_flags._flags"] & types.constant("ConstMethodFlags", f"_misc_has_{part}"))
        return bool(self._constant["_flags"] & types.constant("ConstMethod", f"_has_{part}"))

    @property
    def _end(self) -> int:
        return self.const_method + self._constant["_constMethod_size"] * WORD

    @cached_property
    def _line_table(self) -> tuple[list[int], list[int]]:
        if not self._has("linenumber_table"):
            return [], []
        stream, end = self._types.stream(self.bytecode_start + self.bytecode_size), self._end
        entries, bci, line = [], 0, 0
        while byte := stream.byte():
            if stream.address >= end:
                raise Damaged(f"the line table of {self.full_name} runs past {end:#x}", self.const_method)
            bci += stream.signed() if byte == LINE_ESCAPE else byte >> 3
            line += stream.signed() if byte == LINE_ESCAPE else byte & 7
            entries.append((bci, line))
        entries.sort(key=lambda entry: entry[0])
        return [bci for bci, _ in entries], [line for _, line in entries]

    @cached_property
    def _local_variables(self) -> list[LocalVariable]:
        text, variables = partial(self._classes.metadata.pool_symbol, self._pool), []
        for address in self._table("localvariable_table"):
            row = self._types.view("LocalVariableTableElement", address)
            name, signature = text(row["name_cp_index"]), checked_signature(text(row["descriptor_cp_index"]), address)
            start = row["start_bci"]
            variables.append(LocalVariable(name, signature, row["slot"], start, start + row["length"]))
        return variables

    def _table(self, wanted: str) -> range:
        """Return the addresses of the rows of one of TABLES, which the method need not have."""
        if not self._has(wanted):
            return range(0)
        end = self._end - WORD * sum(map(self._has, ANNOTATIONS)) - SHORT * self._has("generic_signature")
        for part in filter(self._has, takewhile(wanted.__ne__, TABLES)):
            end = self._table_before(end, TABLES[part]).start
        return self._table_before(end, TABLES[wanted])

    def _table_before(self, end: int, element: str) -> range:
        """Return the addresses of the rows of a table whose length is the last thing before `end`."""
        size, end = self._types.size(element), end - SHORT
        start = end - size * self._types.memory.u16(end)
        if start < self.bytecode_start + self.bytecode_size:
            raise Damaged(f"a table of {self.full_name} that ends at {end:#x} overlaps its bytecodes", end)
        return range(start, end, size)

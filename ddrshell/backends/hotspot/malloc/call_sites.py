"""Names for what a tracked block's header holds as numbers: its category and its call stack."""

from contextlib import suppress
from functools import cached_property

from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.libjvm import Libjvm
from ddrshell.backends.hotspot.malloc.statics import category_names, site_stack, site_table
from ddrshell.model.code import Code
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, remembered


class SiteNames:
    def __init__(self, problems: Problems, libjvm: Libjvm, code: Lazy[Code], detail: bool) -> None:
        self._code = code
        self._target, self._libjvm, self._detail = libjvm.target, libjvm, detail
        self.problems = problems

    @cached_property
    def _table(self) -> int | None:
        return site_table(self._libjvm)

    @cached_property
    def categories(self) -> list[str]:
        """Return the categories' names, or none if neither the core nor this machine has the library's strings."""
        return category_names(self._libjvm)

    def category(self, number: int) -> str:
        return self.categories[number] if number < len(self.categories) else f"category {number}"

    @remembered
    def stack(self, marker: int) -> str | None:
        """Return the functions of a call site as one text, the innermost first."""
        if not self._detail:
            return None
        if self._table is None:
            self.problems.report("the table of call sites was not found, so blocks are named by category alone")
            return None
        with self.problems.guard("the name of a call site"):
            return " < ".join(map(self._frame, site_stack(self._libjvm.memory, self._table, marker))) or None
        return None

    def _frame(self, address: int) -> str:
        """Return a name for a return address. It is never the bare address, so that it is the same in another run."""
        if symbol := self._target.symbols.at(address - 1):
            return f"{symbol.name.partition('(')[0] or symbol.name}+{address - symbol.address:#x}"
        if module := self._target.modules.at(address):
            return f"{module.name}+{address - module.bias:#x}"
        # A compiled method is not named: another may have taken its place since.
        with suppress(Damaged):
            if (code := self._code().at(address)) and code.kind == "interpreter":
                return "interpreter"
        return "compiled code"

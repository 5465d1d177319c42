"""What the code near a field does with the collection in it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ddrshell.model.classes import ABSTRACT, NATIVE, JavaField, JavaMethod
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm

ADDS = re.compile(r"\.(add|put|offer|push|compute|merge|append|write)\w*\(")
REMOVES = re.compile(r"\.(remove|poll|take|pop|clear|drain|evict|retainAll)\w*\(")
MAX_METHODS = 3000  # of one source file; generated code may have far more


class MethodUse(NamedTuple):
    method: JavaMethod
    sites: Sequence[tuple[int, str]]  # each field and method that its code names, after its bytecode index
    numbers: Sequence[int]  # its whole constants
    loops: Sequence[range]  # of bytecode indexes
    adds: Sequence[int] = ()  # the bytecode indexes at which it adds to the collection

    @property
    def members(self) -> list[str]:
        return [member for _, member in self.sites]

    @property
    def adds_at(self) -> str | None:
        """Return the first line at which it adds to the collection, as a stack trace has it."""
        return place_text(self.method, self.method.line_at(self.adds[0])) if self.adds else None

    @property
    def removes(self) -> bool:
        return any(map(REMOVES.search, self.members))

    @property
    def trims(self) -> bool:
        """Return whether it removes by the collection's size."""
        return self.removes and any(".size()" in member for member in self.members)

    def repeats(self, *indexes: int) -> bool:
        """Return whether one loop has all of these bytecode indexes."""
        return any(all(index in loop for index in indexes) for loop in self.loops)


def uses_of(vm: Vm, field: JavaField) -> list[MethodUse] | None:
    """Return what each method of its source file does that names the field, or None if the dump has no code."""
    if not vm.has(Service.CODE):
        return None
    owner, name = field.declared_in, f"{field.declared_in.name}.{field.name}:"
    outer, uses = owner.name.partition("$")[0], []
    nest = (each for each in vm.classes.all() if each.name.partition("$")[0] == outer and not each.is_array)
    classes = dict.fromkeys([owner, *(each for each in nest if each.loader == owner.loader)])
    with vm.problems.guard(f"the code of {owner.name}"):
        for method in [method for each in classes for method in each.methods][:MAX_METHODS]:
            use = use_in(vm, method, name)
            if any(member.startswith(name) for member in use.members):
                uses.append(use)
    return uses


def use_in(vm: Vm, method: JavaMethod, field: str | None = None) -> MethodUse:
    """Return what a method names. A call that adds is taken to go to the field if it is of that field's type."""
    sites, numbers, loops, adds, kind = [], [], [], [], None
    for code in () if method.modifiers & (NATIVE | ABSTRACT) else vm.code.bytecodes(method):
        if code.name in ("bipush", "sipush"):
            numbers.append(int(code.operands[0]))
        elif code.name.startswith(("goto", "if")) and int(code.operands[0]) <= code.bci:
            loops.append(range(int(code.operands[0]), code.bci + 1))
        elif code.constant and code.constant.kind in ("int", "long"):
            numbers.append(int(code.constant.value))
        elif code.constant and code.constant.kind in ("field", "method"):
            member = str(code.constant.value)
            sites.append((code.bci, member))
            if field and member.startswith(field) and code.name.startswith("get"):
                kind = member.removeprefix(field)[1:-1].replace("/", ".")
            elif kind and member.startswith(f"{kind}.") and ADDS.search(member):
                adds.append(code.bci)
    return MethodUse(method, sites, numbers, loops, adds)


def place_text(method: JavaMethod, line: int | None) -> str:
    return f"{method.full_name}({method.source_file or 'Unknown Source'}{f':{line}' if line else ''})"

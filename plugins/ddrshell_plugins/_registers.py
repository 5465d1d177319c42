"""A thread's registers as records, each with what its value means."""

import textwrap
from collections.abc import Iterator

from ddrshell.api import Fields, Pointer, Record, heading, record
from ddrshell.arch.cpu import Registers

from ._meanings import Meanings

SMALL = 1 << 12


class RegisterFields(Fields, kind="register"):
    name: str
    value: Pointer | None
    what: str
    meaning: str
    next: Pointer | str | None


def register_records(
    meanings: Meanings, registers: Registers, fault_address: int | None = None, brief: bool = False
) -> Iterator[Record]:
    """Yield a record for each register. If `brief`, plain numbers share a line and the flags are left out."""
    arch, plain = registers.arch, []
    for name in (name for name in arch.shown_registers if name in registers):
        value = registers[name]
        what, text, link = next(meanings.of(value, registers.sp or None))
        is_fault = bool(value) and value == fault_address
        # Eight bytes that point nowhere may be eight characters of anything.
        hidden = what == "number" and not meanings.case.with_data and value >= SMALL and not is_fault
        if hidden:
            text = "no known address" if meanings.is_listed else "not a mapped address"
        if is_fault:
            text = "the fault address" if what == "number" else f"the fault address: {text}"
        shown = "withheld" if hidden else hex(value)
        lines = [f"  {name:<4}{shown:>18}  {text}" + (f"  {link}" if link else "")]
        if brief and what == "number" and not is_fault and "text" not in text and name != arch.pc:
            plain.append(f"{name}={shown}")
            lines = []
        number = None if hidden else Pointer(value)
        yield record(RegisterFields(name=name, value=number, what=what, meaning=text, next=link and str(link)), lines)
    if plain:
        yield heading(*textwrap.wrap("  ".join(plain), 100, initial_indent="  ", subsequent_indent="  "))
    if not brief and (flags := registers.get(arch.flags)) is not None:
        text = " ".join(arch.flag_names(flags))
        line = f"  {arch.flags:<6}{flags:>#16x}  {text}"
        yield record(RegisterFields(name=arch.flags, value=Pointer(flags), what="flags", meaning=text, next=None), line)

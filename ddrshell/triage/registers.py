"""A thread's registers as records, each with what its value means."""

import textwrap
from collections.abc import Iterator

from ddrshell.dump.x86 import Registers
from ddrshell.records import Pointer, Record, heading, record
from ddrshell.triage.meanings import Meanings

ORDER = ("rip", "rsp", "rbp", "rax", "rbx", "rcx", "rdx", "rsi", "rdi", *(f"r{number}" for number in range(8, 16)))
FLAGS = {0: "CF", 2: "PF", 4: "AF", 6: "ZF", 7: "SF", 8: "TF", 9: "IF", 10: "DF", 11: "OF", 16: "RF"}
SMALL = 1 << 12


def register_records(
    meanings: Meanings, registers: Registers, fault_address: int | None = None, brief: bool = False
) -> Iterator[Record]:
    """If `brief`, the plain numbers share a line, and the flags are left out."""
    plain = []
    for name in (name for name in ORDER if name in registers):
        value = registers[name]
        what, text, link = next(meanings.of(value, registers.get("rsp")))
        is_fault = bool(value) and value == fault_address
        # Eight bytes that point nowhere may be eight characters of anything.
        hidden = what == "number" and not meanings.wording.with_data and value >= SMALL and not is_fault
        if hidden:
            text = "not a mapped address"
        if is_fault:
            text = "the fault address" if what == "number" else f"the fault address: {text}"
        shown = "withheld" if hidden else hex(value)
        lines = [f"  {name:<4}{shown:>18}  {text}" + (f"  {link}" if link else "")]
        if brief and what == "number" and not is_fault and "text" not in text and name != "rip":
            plain.append(f"{name}={shown}")
            lines = []
        fields = {"value": None if hidden else Pointer(value), "what": what, "meaning": text}
        yield record("register", lines, name=name, **fields, next=link and str(link))
    if plain:
        yield heading(*textwrap.wrap("  ".join(plain), 100, initial_indent="  ", subsequent_indent="  "))
    if not brief and (flags := registers.get("eflags")) is not None:
        text = " ".join(name for bit, name in FLAGS.items() if flags >> bit & 1)
        line = f"  {'eflags':<6}{flags:>#16x}  {text}"
        yield record("register", line, name="eflags", value=Pointer(flags), what="flags", meaning=text, next=None)

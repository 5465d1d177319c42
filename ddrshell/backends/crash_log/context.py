"""The registers at a fault, what the VM made of their values, and the bytes that it printed.

Source: os::print_context in os_cpu/*/os_*.cpp; print_location and print_hex_dump in runtime/os.cpp, JDK 6 to 25.
"""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from ddrshell.arch.byte_order import ByteOrder
from ddrshell.arch.cpu import Arch, Registers
from ddrshell.arch.printed import printed_registers
from ddrshell.backends.crash_log.log import HEX, MAX_SHORT_LINE, Log, pattern
from ddrshell.target.memory import Extent, Memory

MAX_REGISTER_LINES = 2000  # An object's fields follow the register that points to it.
MAX_ROWS = 256  # of bytes, under one title
NOT_PRINTED = "not in the log"
# RISC-V's come with both their names, as in "x2(sp)".
REGISTER = pattern(rf"\b(?:x\d\d?\((\w{{2,3}})\)|([a-z]\w{{0,6}})) {{0,8}}= ?{HEX}")
REMARK = pattern(r"([a-z][\w()]{0,9}) {0,8}= ?(.*)")
ROW = pattern(rf"(?:=>)?{HEX}: +(.*)")
UNIT = pattern(r"(?:[0-9a-f]{2}){1,8}")
REMARKS_TITLE = "Register to memory mapping:"
NEXT_TITLE = pattern(rf"Top of Stack|Instructions:|Stack slot to|{REMARKS_TITLE}")
METHOD = pattern(r"\{method\}.{0,30}? '([^']{1,400})' '([^']{0,2000})' in '([^']{1,1000})'")
OBJECT = pattern(r"(is an oop|is a zaddress|is pointing into object|is a compressed pointer to object):? *(\S*)")
CLASS = pattern(r"is a (?:compressed )?pointer to class: *(\S*)")
SYMBOL = pattern(r"0x\w{1,16}: (\w{1,400})\+\w{1,18} in (.{1,1000}) at 0x")
CLASS_NAME = re.compile(r"[\w.$/+\[;]{1,1000}")
PLAIN_REMARKS = {
    "is pointing into metadata": ("metadata", "in the metaspace"),
    "is a thread": ("thread", "one of the VM's Thread structures"),
    "is a global jni handle": ("handle", "a global JNI handle"),
    "is a weak global jni handle": ("handle", "a weak global JNI handle"),
    "is a local jni handle": ("handle", "a local JNI handle"),
    "in an interpreter codelet": ("code", "in the interpreter"),
    "is an unallocated location in the heap": ("heap", "in the Java heap, where nothing is allocated"),
    "points into unknown readable memory": ("memory", "readable memory"),
}


def registers_of(log: Log, cpu: Arch, pc: int | None) -> Registers:
    """Return the registers. Where the list lacks the pc or the stack pointer, other lines have them."""
    printed: dict[str, int] = {}
    for text in _texts(log, "Registers:|General Purpose Registers:"):
        for match in REGISTER.finditer(text):
            printed.setdefault(match[1] or match[2], int(match[3], 16))
    for text in _texts(log, REMARKS_TITLE):
        if first := REGISTER.match(text):
            printed.setdefault(first[1] or first[2], int(first[3], 16))
    registers = printed_registers(cpu, printed)
    sp = log.address(r"Stack: \[.{1,60}\bsp=|Top of Stack: \(sp=")
    others = {registers.arch.pc: pc, registers.arch.sp: sp.value if sp else None}
    known = {name: value for name, value in others.items() if value is not None}
    return registers.arch.registers(known | registers)


def remarks_of(log: Log, registers: Registers) -> dict[int, tuple[str, str]]:
    """Return what the VM found each register's value to be. An object's fields are data, and stay out."""
    remarks, texts = {}, _texts(log, REMARKS_TITLE)
    for text, following in zip(texts, [*texts[1:], ""], strict=False):
        if named := REMARK.match(text):
            name = named[1].rstrip(")").rpartition("(")[2]
            own_name = next(iter(printed_registers(registers.arch, {name: 0})), "")
            remark = _remark(named[2], "" if REMARK.match(following) else following)
            if remark and own_name in registers:
                remarks[registers[own_name]] = remark
    return remarks


def _remark(text: str, following: str) -> tuple[str, str] | None:
    """Return the kind and the words of a remark. Before JDK 11, an object's class is on the next line."""
    if method := METHOD.search(text):
        return "method", f"method {method[3].replace('/', '.')}.{method[1]}{method[2]}"
    if found := OBJECT.search(text):
        name = CLASS_NAME.fullmatch(found[2] if found[2] and not found[2].startswith("0x") else following)
        what = f"a {name[0]}" if name else "an object"
        if "compressed" in found[1]:
            return "reference", f"compressed reference to {what}"
        return ("field", f"inside {what}") if "into" in found[1] else ("object", what)
    if (found := CLASS.search(text)) and CLASS_NAME.fullmatch(found[1]):
        return "class", f"class {found[1]}"
    if found := SYMBOL.match(text):
        return "symbol", f"in {found[1]} of {found[2].rpartition('/')[2]}"
    return next((remark for words, remark in PLAIN_REMARKS.items() if words in text.lower()), None)


def _texts(log: Log, title: str) -> list[str]:
    lines = takewhile(lambda line: not NEXT_TITLE.match(line.text), log.after(title))
    return [line.text[:MAX_SHORT_LINE] for line in islice(lines, MAX_REGISTER_LINES)]


class PrintedMemory(Memory):
    def why_missing(self, address: int) -> str:
        return NOT_PRINTED


def printed_memory(log: Log, order: ByteOrder) -> Memory:
    """Return the bytes round the pc, which are printed singly or as the CPU's words."""
    extents: list[Extent] = []
    for address, data in sorted(dict(_rows(log, order)).items()):
        if extents and extents[-1].end == address:
            start, _, before, _ = extents.pop()
            address, data = start, before[:] + data
        if data and not (extents and address < extents[-1].end):
            extents.append(Extent(address, address + len(data), data, 0))
    return PrintedMemory(extents, order=order)


def _rows(log: Log, order: ByteOrder) -> Iterator[tuple[int, bytes]]:
    for line in islice(log.after("Instructions:"), MAX_ROWS):
        row = ROW.match(line.text[:MAX_SHORT_LINE])
        if row is None:
            return
        words = row[2].partition("  ")[0].split()  # After a wider gap, the same bytes may follow as text.
        units = takewhile(lambda word: UNIT.fullmatch(word) and len(word) == len(words[0]), words)  # noqa: B023
        yield int(row[1], 16), b"".join(order.bytes_of(int(unit, 16), len(unit) // 2) for unit in units)

"""The forms in which text, bytes and a pointer can lie in memory."""

import re
from collections.abc import Iterator
from contextlib import suppress

from ddrshell.api import ShellError, Unsupported
from ddrshell.arch.byte_order import ByteOrder
from ddrshell.model.vm import Vm
from ddrshell.model.zgc.layouts import COLOUR, X86_SHIFTS, Legacy, ZLayout
from ddrshell.target.search import Bytes, Needle, Word

MAX_PATTERN = 4096


def text_needles(text: str, encoding: str | None, order: ByteOrder) -> list[Needle]:
    """Return a text in each encoding that differs. A compact String's Latin-1 is UTF-8 as far as ASCII goes."""
    forms: dict[bytes, str] = {}
    for name, codec in {"utf-8": "utf-8", "utf-16": order.utf16, "latin-1": "latin-1"}.items():
        if encoding in (None, name):
            with suppress(UnicodeEncodeError):
                forms.setdefault(text.encode(codec), name)
    if not forms:
        raise ShellError(f"'{text}' cannot be written in {encoding or 'UTF-8'}")
    return [Bytes(name, _check_length(data)) for data, name in forms.items()]


def byte_needles(digits: str, order: ByteOrder | None) -> list[Needle]:
    """Return the bytes that hex digits spell; with an `order`, those of one number."""
    try:
        data = _check_length(bytes.fromhex(re.sub(r"\b0[xX]", "", digits)))
        return [Bytes("bytes", order.bytes_of(int.from_bytes(data), len(data)) if order else data)]
    except ValueError:
        raise ShellError(f"'{digits}' is not bytes; write two hex digits for each, as in ca fe ba be") from None


def _check_length(data: bytes) -> bytes:
    if not 0 < len(data) <= MAX_PATTERN:
        raise ShellError(f"the pattern has {len(data):,} bytes; it must have 1 to {MAX_PATTERN:,}")
    return data


def pointer_needles(vm: Vm, address: int) -> list[Needle]:
    """Return an address as a pointer and, if it is on the Java heap, as the heap stores it."""
    what = "how the heap stores a reference, so only whole pointers were searched for"
    return [Word("pointer", 8, address), *vm.problems.readable(what, _heap_forms(vm, address))]


def _heap_forms(vm: Vm, address: int) -> Iterator[Needle]:
    if not any(space.start <= address < space.end for space in vm.heap_shape.spaces()):
        return
    with suppress(Unsupported):
        yield from _coloured_pointer_needles(vm.z_heap.layout, address)
    size, base, shift, *_ = vm.heap_shape.reference_format()
    narrow, rest = divmod(address - base, 1 << shift)
    if size == 4 and not rest and 0 < narrow < 1 << 32:
        yield Word("compressed", 4, narrow)


def _coloured_pointer_needles(layout: ZLayout, address: int) -> Iterator[Needle]:
    def accepts(word: int) -> bool:
        is_valid = word != address and not any(layout.pointer_violations(word))
        return is_valid and layout.offset_in(word) == layout.offset_of(address)

    if isinstance(layout, Legacy):
        yield Word("coloured", 8, address, layout.view_mask | layout.finalizable, accepts)
    else:
        for shift in X86_SHIFTS.values():  # The one shift of other CPUs is among these.
            yield Word("coloured", 8, (address << shift) % (1 << 64), COLOUR, accepts)

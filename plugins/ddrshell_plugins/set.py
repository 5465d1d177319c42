from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Literal

from ddrshell.analysis.expressions.assignment import literal, slot_bytes, word_bytes
from ddrshell.api import Damaged, JavaObject, Record, Session, ShellError, Value, summary
from ddrshell.internal import Slot, stored_text
from ddrshell.target.memory import WORD
from ddrshell.target.overlay import Change

from ._changes import transition


def run(
    session: Session,
    expression: Annotated[str, "a field, an element, a C field, or the address of a raw word"],
    value: Annotated[str, "null, true, false, a number, a character, or an expression"],
    *,
    size: Annotated[Literal["1", "2", "4", "8"] | None, f"the bytes of a raw word (default: {WORD})"] = None,
) -> Iterator[Record]:
    """Change a field, an element or a raw word, to see what would follow.

    Every command then sees the change. It is made in memory only: the file is never written. Java's types and
    bounds are checked; a raw word is not checked, so that a damaged header can be mended.

    Example:
        !set java.lang.System.out null
        !set java.lang.Integer$IntegerCache.cache[128].value 7
        !set *java.lang.System.err 1 --size 1
    """
    target = session.evaluate(expression.removeprefix("*"))
    if target.slot and not expression.startswith("*"):
        if size:
            raise ShellError(f"--size {size} is for a raw word, and {expression} is a field or an element")
        change = _java_change(session, target, target.slot, value)
    else:
        address, width = _raw_word(target, expression, size)
        data = word_bytes(session.vm, width, session.evaluate(value))
        old, new = session.memory.integer(address, width), session.memory.order.number(data)
        change = Change(address, data, expression, hex(old), hex(new))
    earlier = session.changes
    session.alter([*earlier, change])
    yield from transition(session, earlier)


def _java_change(session: Session, target: Value, slot: Slot, text: str) -> Change:
    value = literal(text, slot.signature) or session.evaluate(text)
    data, before = slot_bytes(session.vm, slot, value), "(unreadable)"
    with suppress(Damaged):
        old = target.content
        before = f"{summary(old)} at {old.address:#x}" if isinstance(old, JavaObject) else stored_text(old)
    return Change(slot.address, data, target.text, before, value.text)


def _raw_word(target: Value, expression: str, size: str | None) -> tuple[int, int]:
    """Return the address and the width of the C field or the raw word that is to be set."""
    variable = target.variable
    if variable and not expression.startswith("*"):
        if variable.shape.size not in (1, 2, 4, 8) or (variable.field and variable.field.bits):
            raise ShellError(f"{expression} is not a whole word; set the one at *{variable.address:#x}")
        return variable.address, int(size or variable.shape.size)
    if not expression.startswith("*") and (not target.is_typed_number or expression.endswith(".length")):
        raise ShellError(f"{expression} is not a field, an array's element or an address, so it cannot be set")
    return target.as_address(), int(size or WORD)

"""Arguments as a crash log prints them."""

import re
from collections.abc import Callable
from typing import NewType

from ddrshell.analysis.expressions.syntax import read_number
from ddrshell.analysis.expressions.values import Value
from ddrshell.model.objects import Slot
from ddrshell.plumbing.errors import ShellError

LoggedNumber = NewType("LoggedNumber", int)
# A value that is wanted for its bits.
StoredWord = NewType("StoredWord", Value)

SLOT_MARK = "@"
# "RAX=0x10,", "R8 =0x10 is an unknown value", "StoreGood:  0x10", "4096G (0x10)"
LABELLED = re.compile(r"(?:[A-Za-z][\w ]*[=:])? *(?:\d+[KMGT]? +\()?(0x[0-9a-fA-F]+)\)?(?:,|:.*| is .*| points .*)?")
SIZE = re.compile(r"(\d{1,20})([KMGT])B?", re.IGNORECASE)
UNIT_SHIFTS = {"K": 10, "M": 20, "G": 30, "T": 40}


def logged_number(text: str) -> int:
    if size := SIZE.fullmatch(text):
        return int(size[1]) << UNIT_SHIFTS[size[2].upper()]
    number = read_number(_without_label(text))
    if number is None:
        raise ShellError(f"'{text}' is not a number, nor a size such as 4096G")
    return number


def stored_word(text: str, evaluate: Callable[[str], Value]) -> Value:
    """Evaluate an expression, a register with its value, or `@ADDRESS` for the reference that is stored there."""
    if text.startswith(SLOT_MARK):
        return Value(text, slot=Slot(evaluate(text.removeprefix(SLOT_MARK)).as_address(), "Ljava/lang/Object;"))
    return evaluate(_without_label(text))


def _without_label(text: str) -> str:
    match = LABELLED.fullmatch(text)
    return match[1] if match else text

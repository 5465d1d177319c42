"""Evaluates an expression against a dump."""

from collections.abc import Callable

from ddrshell.expressions.values import Value
from ddrshell.jvm.vm import Vm


def evaluate(text: str, vm: Callable[[], Vm]) -> Value:
    return Value(text, int(text, 0))

"""All that a plugin or a script imports.

A command is a file `NAME.py` with a generator `run(session, ...)`. Its docstring is its help. Its
positional parameters are the arguments and its keyword-only parameters the options; each is read
according to its annotation, which `Annotated[TYPE, "text"]` can describe.
"""

from ddrshell.errors import Damaged, Fault, PartialAnswer, ShellError, Unsupported
from ddrshell.expressions.values import Address, Value
from ddrshell.jvm.classes import JavaClass, JavaField, JavaMethod
from ddrshell.jvm.objects import JavaObject
from ddrshell.jvm.threads import Frame, JavaThread
from ddrshell.records import Pointer, Record, heading, labelled, note, record, row
from ddrshell.session import Session

__all__ = [
    "Address",
    "Damaged",
    "Fault",
    "Frame",
    "JavaClass",
    "JavaField",
    "JavaMethod",
    "JavaObject",
    "JavaThread",
    "PartialAnswer",
    "Pointer",
    "Record",
    "Session",
    "ShellError",
    "Unsupported",
    "Value",
    "heading",
    "labelled",
    "note",
    "record",
    "row",
]

from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import JavaObject, Record, Session, ShellError, note, string_text
from ddrshell.internal import string_length

from ._string_table import interned, string_record, table_notes


def run(session: Session, string: Annotated[JavaObject, "a String"]) -> Iterator[Record]:
    """Find the interned string that has a String's text.

    Example:
        !searchstringtable java.io.File.separator
    """
    if string.class_name != "java.lang.String":
        raise ShellError(f"{string.address:#x} is a {string.class_name}; '!dumpstringtable TEXT' searches for a text")
    wanted = string_length(string)
    text = string_text(string, wanted)
    for other, length in interned(session):
        with session.problems.guard(f"the interned string at {other.address:#x}"):
            if length == wanted and string_text(other, length) == text:
                yield string_record(other, length)
                yield note("It is this very String." if other == string else f"{string.address:#x} is a copy of it.")
                return
    yield note(f"The string table has no string with this text{session.problems.among('entries')}.")
    yield from table_notes(session)

"""The VM's table of interned strings."""

from collections.abc import Iterator

from ddrshell.api import Damaged, Fields, JavaObject, Record, Service, Session, caveat, object_text, record, string_text
from ddrshell.internal import string_length
from ddrshell.model.roots import STRING_TABLE


class InternedFields(Fields, kind="interned_string"):
    address: JavaObject
    text: str
    length: int


def interned(session: Session) -> Iterator[tuple[JavaObject, int]]:
    """Yield each interned String with its length."""
    session.require(Service.PROCESS)
    for group in session.require(Service.ROOTS).of_vm():
        for string in map(session.wrap, group.objects if group.detail == STRING_TABLE else ()):
            with session.problems.guard("an entry of the string table"):
                if string.class_name != "java.lang.String":
                    raise Damaged(f"{string.address:#x} is a {string.class_name}", string.address)
                length = string_length(string)
                yield string, length


def string_record(string: JavaObject, length: int) -> Record:
    return record(InternedFields(address=string, text=string_text(string), length=length), object_text(string))


def table_notes(session: Session) -> list[Record]:
    gap = session.vm.roots.string_table_gap()
    return [caveat(gap)] if gap else []

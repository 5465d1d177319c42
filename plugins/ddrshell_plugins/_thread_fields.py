"""Chosen fields of each thread's J9VMThread or JavaThread, as records."""

from collections.abc import Iterator, Sequence

from ddrshell.api import Fields, JavaThread, Pointer, Record, Service, Session, row, thread_text
from ddrshell.layout.types import Struct


class ThreadStructFields(Fields, kind="thread_fields"):
    name: str
    address: Pointer
    native_id: int | None
    fields: dict[str, int]


def field_rows(session: Session, threads: Sequence[JavaThread], paths: Sequence[str]) -> Iterator[Record]:
    """Yield a row for each platform thread. A path is a field's name, or several with "->" between them."""
    types = session.require(Service.TYPES)
    for thread in threads:
        with session.problems.guard(f"the fields of {thread_text(thread)}"):
            struct = types.view(session.vm.thread_type, thread.address)
            values = {path: _field(struct, path) for path in paths}
            link = Pointer(thread.address, f"!{struct.type.lower()}")
            yield row(
                ThreadStructFields(name=thread.name, address=link, native_id=thread.native_id, fields=values),
                {"thread": link, **{path: hex(value) for path, value in values.items()}, "name": thread.name},
            )


def _field(struct: Struct, path: str) -> int:
    *pointers, last = path.split("->")
    for name in pointers:
        struct = struct.follow(name)
    return struct[last]

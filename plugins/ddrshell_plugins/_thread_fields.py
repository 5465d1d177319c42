"""The flags or some chosen fields of each thread's J9VMThread or JavaThread, as records."""

from collections.abc import Iterator, Sequence

from ddrshell.api import Fields, JavaThread, Pointer, Record, Service, Session, note, record, row, thread_text
from ddrshell.layout.types import Struct

from ._waits import world_stop_records


class ThreadStructFields(Fields, kind="thread_fields"):
    name: str
    address: Pointer
    native_id: int | None
    fields: dict[str, int]


class ThreadFlagFields(ThreadStructFields, kind="thread_fields"):
    flags: dict[str, list[str]]  # by field, the names of what is set


def flag_records(session: Session, threads: Sequence[JavaThread]) -> Iterator[Record]:
    """Yield who is stopping the VM's threads, and then a row with each platform thread's flags."""
    session.require(Service.TYPES)
    with session.problems.watched() as unread:
        stop = list(world_stop_records(session))
    yield from stop
    for thread in threads:
        with session.problems.guard(f"the flags of {thread_text(thread)}"):
            words = session.vm.thread_words(thread)
            link = Pointer(thread.address, f"!{session.vm.thread_type.lower()}")
            values, names = {word.field: word.value for word in words}, {word.field: [*word.names] for word in words}
            fields = ThreadFlagFields(
                name=thread.name, address=link, native_id=thread.native_id, fields=values, flags=names
            )
            shown = (f"{field}={values[field]:#x} ({' '.join(names[field])})" for field in names if names[field])
            yield record(fields, f"{thread_text(thread)}  {link}  {' '.join(shown)}")
    if not (stop or unread):
        yield note("Nothing has stopped the VM's threads, or has asked to.")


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

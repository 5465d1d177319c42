"""Bytes as text, or into a file."""

from pathlib import Path

from ddrshell.api import Fields, JavaObject, Record, Session, counted, record

SHOWN_BYTES, MAX_BYTES = 1 << 14, 1 << 26


class TextFields(Fields, kind="text"):
    address: JavaObject
    text: str
    truncated: bool


class SavedFields(Fields, kind="saved"):
    address: JavaObject
    path: Path
    bytes: int


def as_text(session: Session, found: JavaObject, whole: bool) -> Record:
    """A byte that is no part of UTF-8 stands as an escape."""
    limit = session.scope.text_limit(SHOWN_BYTES, whole) or MAX_BYTES
    if found.java_class.element_signature == "C":
        units = "".join(map(str, found.elements(0, limit)))
        text, is_cut = units.encode("utf-16", "surrogatepass").decode("utf-16", "replace"), found.array_length > limit
    else:
        data = bytearray()
        for piece in session.bytes_in(found):
            if len(data := data + piece) > limit:
                break
        text, is_cut = data[:limit].decode(errors="backslashreplace"), len(data) > limit
    lines = [line.expandtabs() for line in text.replace("\r\n", "\n").removesuffix("\n").split("\n")]
    lines += [f"... more: {'--save FILE writes' if limit == MAX_BYTES else '--all shows'} it"] if is_cut else []
    return record(TextFields(address=found, text=text, truncated=is_cut), lines)


def saved(session: Session, found: JavaObject, path: Path, overwrite: bool) -> Record:
    with session.new_file(path, overwrite) as file:
        size = sum(map(file.write, session.bytes_in(found)))
    return record(SavedFields(address=found, path=path, bytes=size), f"Wrote {counted(size, 'byte')} to {path}.")

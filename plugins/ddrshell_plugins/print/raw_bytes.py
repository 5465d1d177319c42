"""Bytes as text, or into a file."""

from pathlib import Path

from ddrshell.api import Fields, JavaObject, Record, Session, counted, record

SHOWN_BYTES = 1 << 14
MAX_BYTES = 1 << 26  # that --all shows; more must go to a file


class TextFields(Fields, kind="text"):
    address: JavaObject
    text: str
    truncated: bool


class SavedFields(Fields, kind="saved"):
    address: JavaObject
    path: Path
    bytes: int


def as_text(session: Session, obj: JavaObject, whole: bool) -> Record:
    """Return an object's bytes or characters as text. A byte that is no part of UTF-8 stands as an escape."""
    limit = session.scope.text_limit(SHOWN_BYTES, whole) or MAX_BYTES
    if obj.java_class.element_signature == "C":
        units = "".join(map(str, obj.elements(0, limit)))
        text, is_cut = units.encode("utf-16", "surrogatepass").decode("utf-16", "replace"), obj.array_length > limit
    else:
        data = bytearray()
        for piece in session.bytes_in(obj):
            if len(data := data + piece) > limit:
                break
        text, is_cut = data[:limit].decode(errors="backslashreplace"), len(data) > limit
    lines = [line.expandtabs() for line in text.replace("\r\n", "\n").removesuffix("\n").split("\n")]
    if is_cut:
        lines.append(f"... more: {'--save FILE writes' if limit == MAX_BYTES else '--all shows'} it")
    return record(TextFields(address=obj, text=text, truncated=is_cut), lines)


def saved(session: Session, obj: JavaObject, path: Path, overwrite: bool) -> Record:
    with session.new_file(path, overwrite) as file:
        size = sum(map(file.write, session.bytes_in(obj)))
    return record(SavedFields(address=obj, path=path, bytes=size), f"Wrote {counted(size, 'byte')} to {path}.")

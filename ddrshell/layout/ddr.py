"""OpenJ9's description of itself: the DDR blob."""

import re
import struct
from collections.abc import Iterable
from pathlib import Path

from ddrshell.layout.types import QUALIFIERS, CType, Field, Scalar, Types
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import Memory

HEADER = struct.Struct("=I4xIII")  # version, structure bytes, string bytes, structure count
STRUCTURE = struct.Struct("=IIIII")  # name, parent, size, field count, constant count
FIELD = struct.Struct("=III")
CONSTANT = struct.Struct("=IQ")
NO_NAME = 0xFFFFFFFF
MAX_BLOB = 64 << 20
RELATIVE_POINTER = re.compile(r"J9W?SRP\((.*)\)")
SCALARS = {
    **{f"U{bits}": Scalar(bits // 8) for bits in (8, 16, 32, 64)},
    **{f"I{bits}": Scalar(bits // 8, True) for bits in (8, 16, 32, 64)},
    **dict.fromkeys(("UDATA", "double", "j9object_t", "iconv_t"), Scalar(8)),
    **dict.fromkeys(("IDATA", "J9WSRP"), Scalar(8, True)),
    **dict.fromkeys(("bool", "char"), Scalar(1)),
    "J9SRP": Scalar(4, True),
    "float": Scalar(4),
}


def read_blob(memory: Memory, address: int) -> bytes:
    _, structure_bytes, string_bytes, _ = memory.order.of(HEADER).unpack(memory.read(address, HEADER.size))
    size = HEADER.size + structure_bytes + string_bytes
    if size > MAX_BLOB:
        raise Damaged(f"the DDR blob at {address:#x} claims {size:,} bytes; the limit is {MAX_BLOB:,}", address)
    return memory.read(address, size)


def blob_from_file(path: Path) -> bytes:
    if (size := path.stat().st_size) > MAX_BLOB:
        raise Damaged(f"the DDR blob {path} has {size:,} bytes; the limit is {MAX_BLOB:,}")
    return path.read_bytes()


class DdrTypes(Types):
    """Only the names are read at first; a structure is decoded when it is asked for."""

    source = "the DDR blob"

    def __init__(self, memory: Memory, blob: bytes) -> None:
        super().__init__(memory)
        if len(blob) < HEADER.size:
            raise Damaged(f"the DDR blob has only {len(blob)} bytes")
        version, structure_bytes, string_bytes, count = self.memory.order.of(HEADER).unpack_from(blob)
        if version != 1 or HEADER.size + structure_bytes + string_bytes > len(blob):
            raise Damaged(f"the DDR blob has a bad header: {blob[: HEADER.size].hex()}")
        self._structures = blob[HEADER.size : HEADER.size + structure_bytes]
        self._strings = blob[HEADER.size + structure_bytes :][:string_bytes]
        self._positions: dict[str, int] = {}
        self._decoded: dict[str, CType] = {}
        self._damaged: dict[str, str] = {}  # A walk may ask for the same structure at every object.
        position = 0
        for number in range(count):
            start, position = position, position + STRUCTURE.size
            if position <= structure_bytes:
                name, _, _, fields, constants = self.memory.order.of(STRUCTURE).unpack_from(self._structures, start)
                position += fields * FIELD.size + constants * CONSTANT.size
            if position > structure_bytes:
                raise Damaged(f"the DDR blob ends inside structure {number + 1:,} of {count:,}")
            self._positions[self._string(name)] = start

    def names(self) -> Iterable[str]:
        return self._positions

    def find(self, name: str) -> CType | None:
        if name in self._damaged:
            raise Damaged(self._damaged[name])
        if name not in self._decoded and name in self._positions:
            try:
                self._decoded[name] = self._decode(name)
            except Damaged as damage:
                self._damaged[name] = str(damage)
                raise
        return self._decoded.get(name)

    def target(self, spelling: str) -> str:
        bare = QUALIFIERS.sub("", spelling).strip()
        relative = RELATIVE_POINTER.fullmatch(bare)
        return re.split(r"[*\[]", relative[1] if relative else bare)[0].strip().replace("::", "__")

    def _scalar(self, spelling: str) -> Scalar | None:
        bare = re.sub(r":\d+$", "", QUALIFIERS.sub("", spelling)).strip()
        if "[" in bare:
            return None
        if bare.endswith("*"):
            return Scalar(8)
        if "enum " in spelling:
            enum = self.find(self.target(bare))
            return Scalar(enum.size if enum and enum.size in (1, 2, 4, 8) else 4)
        name = bare.partition("(")[0]
        return SCALARS.get(name) or SCALARS.get(name.replace("_", ""))

    def _string(self, offset: int) -> str:
        end = offset + 2 + self.memory.order.number(self._strings[offset : offset + 2])
        if end > len(self._strings):
            raise Damaged(f"a name in the DDR blob, at string offset {offset:#x}, lies outside the blob")
        return self._strings[offset + 2 : end].decode(errors="backslashreplace")

    def _decode(self, name: str) -> CType:
        order, position = self.memory.order, self._positions[name]
        _, parent, size, field_count, constant_count = order.of(STRUCTURE).unpack_from(self._structures, position)
        start = position + STRUCTURE.size
        middle = start + field_count * FIELD.size
        fields = {}
        next_bit: dict[int, int] = {}  # The blob gives a bit field's width; its place follows from the order.
        for name_at, type_at, offset in order.of(FIELD).iter_unpack(self._structures[start:middle]):
            field = Field(self._string(name_at), self._string(type_at), offset, name)
            if width := re.search(r"[^:]:(\d{1,2})$", field.type):
                field = field._replace(first_bit=next_bit.get(offset, 0), bits=int(width[1]))
                next_bit[offset] = field.first_bit + field.bits
            fields[field.name] = field
        entries = order.of(CONSTANT).iter_unpack(self._structures[middle : middle + constant_count * CONSTANT.size])
        constants = {self._string(name_at): value for name_at, value in entries}
        return CType(name, None if parent == NO_NAME else self._string(parent) or None, size, fields, constants)

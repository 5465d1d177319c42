"""What is known of a PHD file apart from its objects, whose columns lie beside this in the cache."""

import json
from typing import NamedTuple

COLUMNS = {"addresses": "i8", "rows": "i4", "sizes": "u4", "lengths": "i4", "hashes": "i4"}  # each has a file


class ClassRecord(NamedTuple):
    address: int  # of its Class object; 0 for a class that the file needs and neither describes nor refers to
    name: str
    superclass: int = 0  # a row; the first class has row 1
    loader: int = 0
    instance_size: int | None = None
    component: int = 0  # a row
    has_mirror: bool = False  # The file has its record.


class Piece(NamedTuple):
    """Records that follow each other."""

    position: int
    first: int  # nodes
    stop: int


class Catalogue(NamedTuple):
    pieces: list[Piece]
    references: int
    classes: list[ClassRecord]
    counts: list[list[int]]  # objects and bytes by row
    lowest: int  # This and the next are a Finder's.
    shift: int
    size_basis: str | None
    losses: list[str]  # what is cut off or damaged
    is_cut_off: bool

    def encoded(self) -> bytes:
        return json.dumps(self).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Catalogue":
        stored = cls(*json.loads(data))
        pieces, classes = map(Piece._make, stored.pieces), map(ClassRecord._make, stored.classes)
        return stored._replace(pieces=list(pieces), classes=list(classes))

"""What is known of an HPROF file apart from its objects, and how those lie in its image.

The image is filled from the file, a page at a time, as it is read. It has each object at its id, in this machine's
byte order and as tightly as it can be stored: 4 bytes with its class's number from 1, for an array 4 with its length,
and then unpadded values, a superclass's first. So it fits in the room that the VM gave it, and the kernels that read a
core read the image. Users' notes hold the addresses of fields, so this arrangement must stay.
"""

import json
from typing import Literal, NamedTuple

CLASS_WORD, ARRAY_HEADER = 4, 8
ELSEWHERE = 0xFFFF_FFFF  # as a length: the elements are in `Catalogue.moved`; as a narrow reference: no id of the file
# Where the image has its bitmap of objects, its static fields and its moved arrays. Ids lie below the first.
MARKS, STATICS, MOVED = 1 << 60, 2 << 60, 3 << 60
STATIC_SIZE = 8
STATIC_VALUES = "statics"  # their file in the index
PAGE_SHIFT = 16
PAGE = 1 << PAGE_SHIFT
ERASED = "<erased>"  # in place of a name that a sanitiser has emptied or zeroed
FILLER = "<G1 filler>[]"  # a class of our own, for the int[] that fill the regions behind humongous objects

Writer = Literal["JVM", "jhsdb", "agent"]  # The first also stands for any other that is not known.


class Member(NamedTuple):
    name: str
    signature: str  # one letter


class ClassRecord(NamedTuple):
    id: int  # 0 for one that the file needs and does not describe
    name: str
    superclass: int
    loader: int
    fields: list[Member]
    statics: list[Member]
    first_static: int  # their slots are numbered through all classes
    signers: int
    domain: int


class FrameRecord(NamedTuple):
    method: str
    signature: str
    source: str
    class_id: int
    class_name: str
    line: int


class Root(NamedTuple):
    tag: int
    id: int
    thread: int  # a serial number
    place: int  # a frame's depth, or a thread's trace


class Trace(NamedTuple):
    serial: int
    thread: int
    frames: list[int]  # places in `Catalogue.frames`


class Catalogue(NamedTuple):
    version: str
    id_size: int
    milliseconds: int
    writer: Writer
    is_renumbered: bool  # The ids here and in the image are not the file's own.
    flattened: int  # how many of the objects are values that the JVM stored inside others
    remarks: list[str]  # on other dumps in the same file, which are not read
    classes: list[ClassRecord]
    instances: list[int]  # of each class
    sizes: list[int]  # of those, in bytes
    class_row: int
    filler_row: int
    has_repeated_ids: bool
    roots: list[Root]
    traces: list[Trace]
    frames: list[FrameRecord]
    losses: list[str]  # what is cut off or was left out
    cut_arrays: list[int]  # the ids of those that the writer cut at 4 GiB
    is_cut_off: bool
    lacks_classes: bool
    lacks_roots: bool
    alignment: int
    layout: list[int]  # an ObjectLayout
    fills_gaps: bool
    layout_origin: str  # what speaks for that layout
    reference: list[int]  # its size, base and shift in the image
    extents: list[list[int]]  # start, end and offset in the image; first those with objects
    cuts: list[int]  # some objects' ids, at which a walk may be divided
    moved: list[list[int]]  # the id, the elements' address and the length of each array that is not in one piece
    fillers: list[int]  # their offsets in the image

    @property
    def heap_extents(self) -> list[list[int]]:
        return [extent for extent in self.extents if extent[0] < MARKS]

    def encoded(self) -> bytes:
        return json.dumps(self).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Catalogue":
        stored = cls(*json.loads(data))
        classes = (ClassRecord(*record) for record in stored.classes)
        return stored._replace(
            classes=[
                record._replace(fields=_members(record.fields), statics=_members(record.statics)) for record in classes
            ],
            roots=list(map(Root._make, stored.roots)),
            traces=list(map(Trace._make, stored.traces)),
            frames=list(map(FrameRecord._make, stored.frames)),
        )


def _members(stored: list[Member]) -> list[Member]:
    return list(map(Member._make, stored))

"""Reads a PHD file's records into columns, which are files in a folder of the cache."""

import shutil
from mmap import mmap
from pathlib import Path

import numpy as np

from ddrshell.backends.phd import kernels as k
from ddrshell.backends.phd.catalogue import COLUMNS, Catalogue, Piece
from ddrshell.backends.phd.class_table import OBJECT, ClassTable, Described
from ddrshell.backends.phd.header import ALL_HASHED, Header
from ddrshell.backends.phd.sizes import Sizes
from ddrshell.compiled.arrays import Array
from ddrshell.model.signatures import modified_utf8, type_name
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.progress import progress
from ddrshell.plumbing.text import counted, size_text

RECORDS_AT_ONCE = 1 << 20  # between two looks at Ctrl-C
MAX_OBJECTS = (1 << 31) - 3  # A node has 32 bits.
MAX_CLASSES = 500_000  # both of those that the file describes, and of those that its objects name
KEY_SLOTS = 1 << 20  # a power of 2, and twice that many
OBJECTS_IN_BUCKET = 2  # on average, at least
INDEX_BYTES = 32  # for each object
SPARE_SPACE = 128 << 20  # to leave free on the disk
OBJECT_NAME = b"\0\x10java/lang/Object"  # as a class record has it
OLD_BUILD = "0917"  # how the builds end that wrote no length of 8 bytes (HeapdumpReader.java)


def dialect_of(header: Header) -> k.Dialect:
    return k.Dialect(
        word=header.word,
        address_mask=(1 << min(8 * header.word, 61)) - 1,
        gap_shift=2 if header.is_j9 or header.version == 5 else 3,
        short_hash=2 if header.is_j9 and header.flags & ALL_HASHED else 0,
        array_size=4 if header.version >= 6 else 0,
        widest_length=4 if header.version < 6 and header.build.endswith(OLD_BUILD) else 8,
        names_class_first=header.is_j9 and header.version < 6,
        names_array_first=header.is_j9 and header.version == 4,
    )


def _java_name(internal: str) -> str:
    """Return a class's name as Java spells it. A hidden class keeps the slash before its address."""
    return type_name(internal if internal.startswith("[") else f"L{internal};")


class Indexer:
    def __init__(self, file: mmap, header: Header, folder: Path) -> None:
        self._file, self._header, self._folder = file, header, folder
        self._bytes, self._dialect = np.frombuffer(file, np.uint8), dialect_of(header)
        self._pieces: list[Piece] = []
        self._losses: list[str] = []
        self._classes = self._references = 0
        self._resumed: int | None = None  # the first node after damage

    def run(self) -> Catalogue:
        is_cut_off = self._survey()
        count = self._count
        self._require_room(count)
        columns = k.Columns(**{name: self._new_column(name, kind, count) for name, kind in COLUMNS.items()})
        listed, keys, alignment = self._list(columns)
        described = self._described(listed, columns.addresses)
        order = self._new_column("order", "i4", count)
        order[:] = np.argsort(columns.addresses, kind="stable")  # This sort is quick on what is mostly in order.
        lowest, highest = columns.addresses[order[[0, -1]]].tolist()
        shift = ((highest - lowest) * OBJECTS_IN_BUCKET // count).bit_length()
        buckets = self._new_column("buckets", "i4", ((highest - lowest) >> shift) + 2)
        finder = k.Finder(columns.addresses, order, buckets, lowest, shift)
        if repeated := k.fill_buckets(finder):
            self._losses.append(f"the file has {counted(repeated, 'object')} at the address of another")
        table = ClassTable(described, keys)
        sizes = Sizes(self._header, alignment, table, columns)
        if table.unknown:
            self._losses.append(
                f"the file has no record of {counted(len(table.unknown), 'class', 'classes')}, so each is named by its "
                "address, and the size of its instances is inferred from the gaps between objects"
            )
        counts = np.zeros((len(sizes.rules), 2), np.int64)
        k.assign_classes(columns, table.final_rows, sizes.rules, alignment, counts)
        loaders = table.loaders(finder, columns.rows) if self._header.is_j9 else {}
        classes = [
            record._replace(loader=loaders.get(row, 0), instance_size=sizes.of_instance(row))
            for row, record in enumerate(table.records, 1)
        ]
        found = self._pieces, self._references, classes, counts.tolist(), lowest, shift
        return Catalogue(*found, sizes.basis(), self._losses, is_cut_off)

    @property
    def _count(self) -> int:
        return self._pieces[-1].stop if self._pieces else 0

    def _survey(self) -> bool:
        """Find the records that can be read, and return whether the file is cut off."""
        reason, position, address = k.PAUSED, self._header.end, 0
        with progress("Reading the PHD file", len(self._file)) as show:
            while reason == k.PAUSED:
                start = position
                reason, position, address, *numbers = k.survey(
                    self._bytes, start, address, RECORDS_AT_ONCE, self._dialect
                )
                self._add(start, *numbers)
                show(position)
        if reason == k.ENDED and not self._bytes[position + 1 :].any():
            is_cut_off = False
        elif resumed := self._resume_at_classes(position):
            skipped = size_text(resumed - position)
            self._losses.append(f"the file is damaged at or before offset {position:#x}, and {skipped} were skipped")
            is_cut_off = False
        else:
            is_cut_off = reason == k.CUT_OFF
            what = "cut off, in the record at" if is_cut_off else "damaged, and is not read past"
            self._losses.append(f"the file is {what} offset {position:#x}")
        if not self._count:
            raise CannotOpen(f"it is a PHD file with no class or object{''.join(f': {x}' for x in self._losses)}")
        if self._count > MAX_OBJECTS or self._classes > MAX_CLASSES:
            raise CannotOpen(f"it has more than {MAX_OBJECTS:,} objects or {MAX_CLASSES:,} classes, the limits")
        return is_cut_off

    def _add(self, position: int, records: int, classes: int, references: int) -> None:
        if records:
            self._pieces.append(Piece(position, self._count, self._count + records))
            self._classes, self._references = self._classes + classes, self._references + references

    def _resume_at_classes(self, damaged: int) -> int | None:
        """Go on at the classes, which come last, and return their position. Objects after damage have no address."""
        start = k.find_classes(self._bytes, damaged + 1, self._dialect)
        if start < 0:
            return None
        _, end, _, records, classes, references = k.survey(self._bytes, start, 0, MAX_CLASSES, self._dialect)
        if records != classes or self._file.find(OBJECT_NAME, start, end) < 0:
            return None
        self._resumed = self._count
        self._add(start, records, classes, references)
        return start

    def _list(self, columns: k.Columns) -> tuple[Array, list[int], int]:
        """Fill in the columns. Return the classes' records, the keys of the objects' classes, and the alignment."""
        classes = np.zeros((self._classes, k.FIRST_TARGET + 1), np.int64)
        keys, slots = np.zeros(MAX_CLASSES, np.int64), np.zeros(KEY_SLOTS, np.int32)
        state = np.zeros(k.FIRST_RECENT + k.RECENT_CLASSES, np.int64)
        # Key 0 is for a damaged record that names a recent class before there is one.
        state[k.KEYS], state[k.FIRST_RECENT :] = 1, k.FIRST_KEY
        with progress("Listing objects", self._count) as show:
            for piece in self._pieces:
                if not k.list_records(self._bytes, *piece, self._dialect, columns, classes, keys, slots, state):
                    raise CannotOpen(f"its objects are of more than {MAX_CLASSES:,} classes, the limit")
                show(piece.stop)
        bits = int(state[k.ADDRESS_BITS]) | 16  # Only the largest heaps with compressed references have 16.
        return classes, keys[: state[k.KEYS]].tolist(), bits & -bits

    def _described(self, listed: Array, addresses: Array) -> list[Described]:
        spans = listed[:, [k.NAME_START, k.NAME_END]].tolist()
        names = [_java_name(modified_utf8(self._file[start:end])) for start, end in spans]
        self._correct_addresses(listed, names, addresses)
        columns = listed[:, [k.SUPERCLASS, k.INSTANCE_SIZE, k.FIRST_TARGET]].T.tolist()
        return list(map(Described, addresses[listed[:, k.NODE]].tolist(), names, *columns))

    def _correct_addresses(self, listed: Array, names: list[str], addresses: Array) -> None:
        """Move the last classes to their true addresses, if damage has spoilt the sum of the gaps before them.

        A superclass is given by its whole address, and that of every array class is java.lang.Object.
        """
        parents = [parent for name, parent in zip(names, listed[:, k.SUPERCLASS], strict=True) if name.endswith("[]")]
        if OBJECT not in names or not any(parents):
            return
        nodes = listed[:, k.NODE]
        node = nodes[names.index(OBJECT)]
        error = int(sorted(parents)[len(parents) // 2] - addresses[node])
        if error and self._resumed is None:
            self._losses.append("a record of the file is damaged, so the objects after it have wrong addresses")
        is_moved = (nodes == np.arange(len(addresses) - len(nodes), len(addresses))) & (nodes >= (self._resumed or 0))
        if error and node in nodes[is_moved]:
            addresses[nodes[is_moved]] = (addresses[nodes[is_moved]] + error) & self._dialect.address_mask
            listed[is_moved, k.FIRST_TARGET] += error

    def _require_room(self, count: int) -> None:
        """Refuse an index that would fill the disk, which would be a SIGBUS."""
        if (free := shutil.disk_usage(self._folder).free) < count * INDEX_BYTES + SPARE_SPACE:
            raise CannotOpen(
                f"its index needs {size_text(count * INDEX_BYTES)}, and {size_text(free)} is left in "
                f"{self._folder.parent}; set DDRSHELL_CACHE to a folder with more"
            )

    def _new_column(self, name: str, kind: str, count: int) -> Array:
        (self._folder / name).touch(0o600)
        return np.asarray(np.memmap(self._folder / name, kind, "w+", shape=count))

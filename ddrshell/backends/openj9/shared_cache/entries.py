"""The entries in a cache's metadata. Each is a ShcItem, a wrapper for its type, any data, and a ShcItemHdr.

Source: oti/shcdatatypes.h and shared_common/ClasspathItem.cpp, OpenJ9 0.46 to 0.60.
"""

from collections.abc import Callable, Iterator, Sequence

from ddrshell.backends.openj9.classes.rom import Rom, relative_text, utf8
from ddrshell.backends.openj9.numbers import aligned
from ddrshell.layout.types import Struct, Types
from ddrshell.model.shared_cache import CacheArea, CacheEntry, PathEntry
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded

STALE = 1  # in an item's length
ALIGNMENT = 4
PIECE = 256
MAX_SEARCHED = 1 << 18  # places in a layer, for the entries after damaged ones
MAX_PATH_ENTRIES = 1 << 15
MAX_PATH = 1 << 16


class EntryReader:
    def __init__(self, types: Types, bases: Sequence[int], problems: Problems) -> None:
        """`bases` has the address of each layer's header, from which offsets count."""
        self._types, self._memory, self._bases, self._problems = types, types.memory, bases, problems
        self._rom, self._kinds = Rom(types), types.enumerators("ShcdatatypesConstants", "TYPE_")
        self._item_size, self._trailer_size = types.size("ShcItem"), types.size("ShcItemHdr")
        self._byte_types = types.enumerators("ShCFlags", "J9SHR_DATA_TYPE_") | {
            types.constant("ShCFlags", "J9SHR_DATA_TYPE_AOTTHUNK"): "AOTTHUNK"  # MAX has the same number.
        }
        self._readers: dict[str, Callable[[str, int], CacheEntry]] = {
            **dict.fromkeys(("ROMCLASS", "SCOPED_ROMCLASS", "ORPHAN"), self._class),
            **dict.fromkeys(("COMPILED_METHOD", "INVALIDATED_COMPILED_METHOD"), self._compiled),
            **dict.fromkeys(("SCOPE", "PREREQ_CACHE"), self._text),
            "CLASSPATH": self._class_path,
            "ATTACHED_DATA": self._attached,
            "BYTE_DATA": self._bytes,
        }

    def entries(self, metadata: CacheArea, layer: int) -> Iterator[CacheEntry]:
        """Yield a layer's entries, the oldest first. After a damaged length, search for the next that is whole."""
        end, searched, is_lost = metadata.end, 0, False
        while end > metadata.start:
            length = self._memory.u32(end - self._trailer_size)
            item = self._types.view("ShcItem", end - (length & ~STALE))
            if not self._is_item(item, metadata.start, end):
                if not is_lost:
                    why = "" if length else ", where the dump has zeros"
                    self._problems.report(f"no entry of the shared cache ends at {end:#x}{why}; some are lost", end)
                end, searched, is_lost = self._before_zeros(metadata.start, end - ALIGNMENT), searched + 1, True
                if searched > MAX_SEARCHED:
                    raise Damaged(f"the search for more entries was given up at {end:#x}", end)
                continue
            with self._problems.guard(f"the shared cache's entry at {item.address:#x}"):
                entry = self._entry(item, end - self._trailer_size)
                overhead = entry.overhead + self._item_size + self._trailer_size
                is_stale = bool(length & STALE)
                yield entry._replace(
                    layer=layer, item=item.address, jvm=item["jvmID"], is_stale=is_stale, overhead=overhead
                )
            end, is_lost = item.address, False

    def class_path(self, address: int) -> Iterator[PathEntry]:
        types = self._types
        path = types.view("ClasspathItem", address + types.size("ClasspathWrapper"))
        count = bounded(path["itemsAdded"], MAX_PATH_ENTRIES, "the length of the class path", address)
        protocols = types.enumerators("SharedconstsConstants", "PROTO_")
        for offset in self._memory.words(path.address + types.size(path.type), count):
            entry = types.view("ClasspathEntryItem", path.address + offset)
            with self._problems.guard(f"the class path's entry at {entry.address:#x}"):
                length = bounded(entry["pathLen"], MAX_PATH, "the length of the path", entry.address)
                text = self._memory.read(entry.address + types.size(entry.type), length)
                is_stale = bool(entry["flags"] & types.constant("SharedconstsConstants", "MARKED_STALE_FLAG"))
                protocol = protocols.get(entry["protocol"], hex(entry["protocol"]))
                yield PathEntry(protocol, text.decode(errors="backslashreplace"), entry["timestamp"], is_stale)

    def _before_zeros(self, start: int, end: int) -> int:
        """Return where an entry could next end. Its last word is not zero."""
        low = max(end - PIECE, start)
        return low + aligned(len(self._memory.read(low, max(end - low, 0)).rstrip(b"\0")), ALIGNMENT)

    def _is_item(self, item: Struct, start: int, end: int) -> bool:
        size = end - self._trailer_size - item.address
        return item.address >= start and size >= self._item_size and item["dataLen"] == size

    def _entry(self, item: Struct, end: int) -> CacheEntry:
        kind, body = self._kinds.get(item["dataType"]), item.address + self._item_size
        if kind is None or not item["dataType"]:
            raise Damaged(f"it has the type {item['dataType']}, which no entry has", item.address)
        if kind not in self._readers:
            return CacheEntry(kind.replace("_BYTE_DATA", ""), body, None, data=range(body, end))
        entry = self._readers[kind](kind, body)
        for part in (entry.data, entry.code):
            if part and body <= part.start <= end < part.stop:
                raise Damaged(f"its {part.stop - part.start:,} bytes of data do not fit in it", item.address)
        return entry

    def _target(self, wrapper: Struct, field: str) -> int:
        """Return where a J9ShrOffset leads, or 0 if nowhere."""
        offset = wrapper.follow(field)
        layer = offset["cacheLayer"] if offset.has("cacheLayer") else 0
        base = self._bases[bounded(layer, len(self._bases) - 1, "the layer", offset.address)]
        return base + offset["offset"] if offset["offset"] else 0

    def _after(self, wrapper: Struct, length: int) -> range:
        start = wrapper.address + self._types.size(wrapper.type)
        return range(start, start + length)

    def _class(self, kind: str, body: int) -> CacheEntry:
        names = {"ORPHAN": "OrphanWrapper", "ROMCLASS": "ROMClassWrapper", "SCOPED_ROMCLASS": "ScopedROMClassWrapper"}
        wrapper, details = self._types.view(names[kind], body), dict[str, str | int]()
        rom_class = self._types.view("J9ROMClass", self._target(wrapper, "romClassOffset"))
        if kind != "ORPHAN":
            details = {"classpath": hex(self._target(wrapper, "theCpOffset")), "index": wrapper["cpeIndex"]}
        if kind == "SCOPED_ROMCLASS":
            scopes = {name: self._target(wrapper, f"{name}Offset") for name in ("partition", "modContext")}
            details |= {name: utf8(self._memory, text) for name, text in scopes.items() if text}
        return CacheEntry(
            kind.removeprefix("SCOPED_"),
            rom_class.address,
            rom_class.type,
            name=relative_text(self._memory, rom_class.address_of("className")),
            overhead=self._types.size(wrapper.type),
            extent=rom_class["romSize"],
            details=details,
        )

    def _of_method(self, kind: str, wrapper: Struct, field: str) -> CacheEntry:
        method = self._types.view("J9ROMMethod", self._target(wrapper, field))
        name, data = "".join(self._rom.name_and_signature(method)), self._after(wrapper, wrapper["dataLength"])
        return CacheEntry(
            kind, method.address, method.type, name=name, data=data, overhead=data.start - wrapper.address
        )

    def _compiled(self, kind: str, body: int) -> CacheEntry:
        wrapper = self._types.view("CompiledMethodWrapper", body)
        entry = self._of_method("AOT" if kind == "COMPILED_METHOD" else "INVALIDATED_AOT", wrapper, "romMethodOffset")
        start = body + entry.overhead + wrapper["dataLength"]
        return entry._replace(code=range(start, start + wrapper["codeLength"]))

    def _attached(self, _: str, body: int) -> CacheEntry:
        wrapper = self._types.view("AttachedDataWrapper", body)
        is_hint = wrapper["type"] == self._types.constant("ShCFlags", "J9SHR_ATTACHED_DATA_TYPE_JITHINT")
        details: dict[str, str | int] = {"updates": wrapper["updateCount"]}
        if wrapper["corrupt"] >= 0:
            details["corrupt"] = wrapper["corrupt"]  # the offset of an update that was not finished
        return self._of_method("JITHINT" if is_hint else "JITPROFILE", wrapper, "cacheOffset")._replace(details=details)

    def _text(self, kind: str, body: int) -> CacheEntry:
        data = range(body, body + 2 + self._memory.u16(body))
        return CacheEntry(kind.removesuffix("_CACHE"), body, "J9UTF8", name=utf8(self._memory, body), data=data)

    def _bytes(self, _: str, body: int) -> CacheEntry:
        wrapper = self._types.view("ByteDataWrapper", body)
        data, key = self._after(wrapper, wrapper["dataLength"]), self._target(wrapper, "tokenOffset")
        details: dict[str, str | int] = {"content": self._byte_types.get(wrapper["dataType"], "UNKNOWN")}
        if elsewhere := self._target(wrapper, "externalBlockOffset"):
            data, details["area"] = range(elsewhere, elsewhere + len(data)), "read-write"
        if wrapper["privateOwnerID"]:
            details["private to"] = wrapper["privateOwnerID"]
        name, overhead = utf8(self._memory, key) if key else None, self._types.size(wrapper.type)
        return CacheEntry("BYTEDATA", data.start, None, name=name, data=data, overhead=overhead, details=details)

    def _class_path(self, _: str, body: int) -> CacheEntry:
        wrapper = self._types.view("ClasspathWrapper", body)
        data = self._after(wrapper, wrapper["classpathItemSize"])
        path = self._types.view("ClasspathItem", data.start)
        kind = self._types.enumerators("J9GenericByID", "CP_TYPE_").get(path["type"])
        if kind is None:
            raise Damaged(f"its class path has the type {path['type']}, which none has", path.address)
        details: dict[str, str | int] = {"entries": path["itemsAdded"]}
        if wrapper["staleFromIndex"] != self._types.constant("ShcdatatypesConstants", "CPW_NOT_STALE"):
            details["stale from"] = wrapper["staleFromIndex"]
        first = next(self.class_path(body), None)
        name = first.path if first else None
        return CacheEntry(kind, body, wrapper.type, name=name, data=data, overhead=data.start - body, details=details)

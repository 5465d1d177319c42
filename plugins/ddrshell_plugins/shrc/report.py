"""The shared cache's layers and entries as records."""

from collections.abc import Iterator, Sequence

from ddrshell.api import Fields, Pointer, Record, counted, labelled, record, row
from ddrshell.model.shared_cache import CacheEntry, CacheLayer, PathEntry


class CacheLayerFields(Fields, kind="cache_layer"):
    layer: int
    address: Pointer
    size: int
    free: int | None
    soft_limit: int | None
    full: list[str]


class CacheAreaFields(Fields, kind="cache_area"):
    layer: int
    name: str
    address: Pointer
    end: Pointer
    bytes: int


class CacheContentFields(Fields, kind="cache_content"):
    type: str
    count: int
    stale: int
    data_bytes: int | None
    code_bytes: int | None
    metadata_bytes: int | None
    partial: bool


class CachedItemFields(Fields, kind="cached_item"):
    type: str
    name: str | None
    address: Pointer  # of the ROM class, the ROM method, the class path or the data
    class_: str | None
    rom_class: Pointer | None
    item: Pointer | None
    layer: int
    jvm: int | None
    stale: bool
    data: Pointer | None
    data_bytes: int | None
    code: Pointer | None
    code_bytes: int | None
    details: dict[str, str | int]


class PathEntryFields(Fields, kind="cached_path"):
    classpath: Pointer
    index: int
    protocol: str
    path: str
    timestamp: int
    stale: bool


def layer_records(layer: CacheLayer) -> Iterator[Record]:
    is_openj9 = layer.free is not None
    link = Pointer(layer.address, "!j9sharedcacheheader" if is_openj9 else "")
    fields = CacheLayerFields(
        layer=layer.number,
        address=link,
        size=layer.size,
        free=layer.free,
        soft_limit=layer.soft_limit,
        full=[*layer.full],
    )
    sizes = {"size": layer.size, "free": layer.free, "soft limit": layer.soft_limit}
    pairs = [(label, counted(size, "byte")) for label, size in sizes.items() if size is not None]
    if layer.full:
        pairs.append(("full for", ", ".join(layer.full)))
    yield record(fields, [f"Layer {layer.number}  {link}", *labelled(pairs)])
    for name, start, end in layer.areas:
        area = CacheAreaFields(
            layer=layer.number, name=name, address=Pointer(start), end=Pointer(end), bytes=end - start
        )
        yield row(area, {"area": name, "start": area.address, "end": area.end, "bytes": area.bytes})


def content_rows(entries: Sequence[CacheEntry], is_partial: bool) -> Iterator[Record]:
    """Yield a row for each type of entry, and of byte data. A class that has several entries is measured once."""
    by_type: dict[str, list[CacheEntry]] = {}
    for entry in entries:
        by_type.setdefault(f"{entry.type} {entry.details.get('content', '')}".strip(), []).append(entry)
    for kind, alike in sorted(by_type.items()):
        classes = {entry.address: entry.extent for entry in alike}
        fields = CacheContentFields(
            type=kind,
            count=len(alike),
            stale=sum(entry.is_stale for entry in alike),
            data_bytes=sum(len(entry.data or ()) for entry in alike) + sum(classes.values()) if alike[0].item else None,
            code_bytes=None if alike[0].code is None else sum(len(entry.code or ()) for entry in alike),
            metadata_bytes=sum(entry.overhead for entry in alike) if alike[0].item else None,
            partial=is_partial,
        )
        sizes = {"data": fields.data_bytes, "code": fields.code_bytes, "metadata": fields.metadata_bytes}
        yield row(fields, {"type": kind, "count": fields.count, "stale": fields.stale, **sizes})


def entry_record(entry: CacheEntry) -> Record:
    command = "!shrc classpath" if entry.structure == "ClasspathWrapper" else f"!{(entry.structure or 'j9x').lower()}"
    is_class = entry.structure in ("J9ROMClass", "Klass")
    owner, rom_class = (entry.name, entry.address) if is_class else entry.owner or (None, None)
    fields = CachedItemFields(
        type=entry.type,
        name=entry.name,
        address=Pointer(entry.address, command),
        class_=owner.replace("/", ".") if owner else None,
        rom_class=Pointer(rom_class) if rom_class and entry.item else None,
        item=Pointer(entry.item) if entry.item else None,
        layer=entry.layer,
        jvm=entry.jvm,
        stale=entry.is_stale,
        data=None if entry.data is None else Pointer(entry.data.start),
        data_bytes=None if entry.data is None else len(entry.data),
        code=None if entry.code is None else Pointer(entry.code.start),
        code_bytes=None if entry.code is None else len(entry.code),
        details=dict(entry.details),
    )
    name = f"{entry.owner[0]}.{entry.name}" if entry.owner else entry.name
    parts = [entry.type, "STALE" if entry.is_stale else None, name, str(fields.address) if entry.structure else None]
    if entry.structure in (None, "J9ROMMethod"):
        blocks = {"data": entry.data, "code": entry.code}
        parts += [f"{label} !j9x {block.start:#x},{len(block):#x}" for label, block in blocks.items() if block]
    parts += [f"{'!shrc ' * (label == 'classpath')}{label} {value}" for label, value in entry.details.items()]
    return record(fields, "  ".join(filter(None, parts)))


def path_records(address: int, entries: Sequence[PathEntry]) -> Iterator[Record]:
    for index, (protocol, path, timestamp, is_stale) in enumerate(entries):
        fields = PathEntryFields(
            classpath=Pointer(address), index=index, protocol=protocol, path=path, timestamp=timestamp, stale=is_stale
        )
        yield record(fields, f"  {index:>3}  {protocol}  {path}{'  STALE' * is_stale}")

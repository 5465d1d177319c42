"""The layers of a shared class cache, the areas of each, and how full it is.

Classes grow up from the start of a layer, and the entries that describe them down from its debug area.

Source: shared_common/CompositeCache.cpp and ClassDebugDataProvider.cpp, OpenJ9 0.46 to 0.60.
"""

from itertools import pairwise

from ddrshell.layout.types import Struct
from ddrshell.model.shared_cache import CacheArea, CacheLayer
from ddrshell.model.vitals import MemoryArea
from ddrshell.plumbing.errors import Damaged

NO_SOFT_LIMIT = 0xFFFFFFFF
MAX_LAYERS = 100
METADATA = "metadata"
UNUSED_DEBUG = "unused class debug area"
AREAS = (
    *("header", "read-write area", "unused read-write area", "ROM classes", "free space", METADATA),
    *("line number tables", UNUSED_DEBUG, "local variable tables"),
)
FULL = {"BLOCK": "classes", "AVAILABLE": "soft limit", "AOT": "AOT code", "JIT": "JIT data"}


def headers_of(config: Struct) -> list[Struct]:
    """Return each layer's J9SharedCacheHeader, the lowest first."""
    descriptors = config.follow("cacheDescriptorList").linked("next", ring=True, limit=MAX_LAYERS)
    if headers := [descriptor.follow("cacheStartAddress") for descriptor in descriptors]:
        return headers[::-1]
    raise Damaged(f"the J9SharedClassConfig at {config.address:#x} lists no layer", config.address)


def layer_of(header: Struct, number: int) -> CacheLayer:
    start, total = header.address, header["totalBytes"]
    offsets = [0, header.types.size(header.type), *(header[name] for name in ("readWriteSRP", "readWriteBytes"))]
    offsets += [header["segmentSRP"], header["updateSRP"], total - header["debugRegionSize"]]
    for field in ("lineNumberTableNextSRP", "localVariableTableNextSRP"):  # These are relative to themselves.
        offsets.append(header.address_of(field) - start + header[field] if header["debugRegionSize"] else total)
    spans = list(pairwise([*offsets, total]))
    if any(low > high for low, high in spans):
        raise Damaged(f"the areas in the cache's header at {start:#x} are out of order", start)
    areas = [CacheArea(name, start + low, start + high) for name, (low, high) in zip(AREAS, spans, strict=True)]
    sizes = {area.name: area.end - area.start for area in areas}
    reserved = max(header["minAOT"] - header["aotBytes"], 0) + max(header["minJIT"] - header["jitBytes"], 0)
    free = max(sizes["free space"] - reserved, 0)
    soft_limit = None if header["softMaxBytes"] == NO_SOFT_LIMIT else header["softMaxBytes"]
    if soft_limit is not None:
        # The file starts on a page, with a header of its own that counts toward the limit.
        used = start % header.types.memory.page_size + total - free - sizes[UNUSED_DEBUG]
        free = max(min(free, soft_limit - used), 0)
    bits = header.types.constants("ShCFlags")
    full = [what for name, what in FULL.items() if header["cacheFullFlags"] & bits[f"J9SHR_{name}_SPACE_FULL"]]
    return CacheLayer(number, start, areas, total - header["readWriteBytes"], free, soft_limit, full)


def cache_areas(config: Struct) -> list[MemoryArea]:
    """Return the use of the top layer, which is the one that the VM adds to."""
    *lower, header = headers_of(config)
    layer = layer_of(header, len(lower))
    is_soft = layer.soft_limit is not None and "classes" not in layer.full
    limit = (layer.soft_limit if is_soft else None) or header["totalBytes"]
    option = "-Xscmx" if is_soft or layer.soft_limit is None else "-XX:SharedCacheHardLimit"
    is_full = "classes" in layer.full or "soft limit" in layer.full
    areas = [MemoryArea("shared class cache", limit - (layer.free or 0), None, limit, None, option, is_full)]
    for name, kind in (("AOT code", "aot"), ("JIT data", "jit")):
        if (maximum := header[f"max{kind.upper()}"]) >= 0:
            option = "-Xscmaxaot" if kind == "aot" else "-Xscmaxjitdata"
            areas.append(MemoryArea(name, header[f"{kind}Bytes"], None, maximum, None, option, name in layer.full))
    return areas

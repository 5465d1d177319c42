"""OpenJ9's shared class cache, as the VM had it mapped."""

from bisect import bisect_right
from collections.abc import Sequence

from ddrshell.backends.openj9.classes.methods import OpenJ9Method
from ddrshell.backends.openj9.shared_cache.entries import EntryReader
from ddrshell.backends.openj9.shared_cache.layers import METADATA, headers_of, layer_of
from ddrshell.layout.types import Struct
from ddrshell.model.classes import JavaClass, JavaMethod
from ddrshell.model.settings import bit_names
from ddrshell.model.shared_cache import CacheEntry, CacheLayer, PathEntry, SharedCache
from ddrshell.plumbing.problems import Problems, remembered


class OpenJ9SharedCache(SharedCache):
    def __init__(self, java_vm: Struct, problems: Problems) -> None:
        self._config, self._types, self.problems = java_vm.follow("sharedClassConfig"), java_vm.types, problems

    @remembered
    def layers(self) -> Sequence[CacheLayer]:
        headers, layers = headers_of(self._config) if self._config else [], []
        for number, header in enumerate(headers[:-1]):
            with self.problems.guard(f"layer {number} of the shared cache"):
                layers.append(layer_of(header, number))
        return [*layers, layer_of(headers[-1], len(headers) - 1)] if headers else []

    @remembered
    def entries(self) -> Sequence[CacheEntry]:
        entries: list[CacheEntry] = []
        for layer in self.layers():
            (metadata,) = (area for area in layer.areas if area.name == METADATA)
            what = f"the metadata of layer {layer.number} of the shared cache"
            entries += self.problems.readable(what, self._reader().entries(metadata, layer.number))
        classes = sorted((each.address, each.extent, each.name or "") for each in entries if each.extent)
        starts = [start for start, _, _ in classes]

        def with_owner(method: CacheEntry) -> CacheEntry:
            if position := bisect_right(starts, method.address):
                start, size, name = classes[position - 1]
                if method.address < start + size:
                    return method._replace(owner=(name, start))
            return method

        return [with_owner(entry) if entry.structure == "J9ROMMethod" else entry for entry in entries]

    def file(self) -> tuple[str | None, str | None]:
        cache = self._config.follow("sharedClassCache", as_type="SH_CacheMap").follow("_cc").follow("_oscache")
        return cache.text("_cacheName"), cache.text("_cachePathName")

    def stored_form(self, loaded: JavaClass | JavaMethod) -> int:
        if isinstance(loaded, OpenJ9Method):
            return loaded.original.address
        return self._types.view("J9Class", loaded.address)["romClass"]

    def class_path(self, address: int) -> Sequence[PathEntry]:
        return list(self._reader().class_path(address))

    def flags(self, layer: CacheLayer | None) -> tuple[int, Sequence[str]]:
        if layer:
            value, prefix = self._types.view("J9SharedCacheHeader", layer.address)["extraFlags"], "J9SHR_EXTRA_FLAGS_"
        else:
            value, prefix = self._config["runtimeFlags"], "J9SHR_RUNTIMEFLAG_"
        return value, bit_names(value, self._types.enumerators("ShCFlags", prefix))

    def _reader(self) -> EntryReader:
        return EntryReader(self._types, [header.address for header in headers_of(self._config)], self.problems)

"""The archive of class data sharing, which is HotSpot's nearest thing to a shared class cache."""

from collections.abc import Callable, Sequence

from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.classes import Classes, JavaClass, JavaMethod
from ddrshell.model.shared_cache import CacheArea, CacheEntry, CacheLayer, PathEntry, SharedCache
from ddrshell.plumbing.errors import Damaged, Unsupported
from ddrshell.target.process import Target


class ClassArchive(SharedCache):
    omission = "Of HotSpot's class archive, only the classes that were loaded are read."

    def __init__(self, types: VmStructs, target: Target, classes: Callable[[], Classes]) -> None:
        self._types, self._target, self._classes = types, target, classes

    def layers(self) -> Sequence[CacheLayer]:
        statics = self._types.view("MetaspaceObj")
        if not (statics.has("_shared_metaspace_base") or statics.has("_aot_metaspace_base")):
            raise Unsupported(f"JDK {self._types.release} does not export where its class archive is; see !mappings")
        start, end = (statics[f"_shared_metaspace_{edge}", f"_aot_metaspace_{edge}"] for edge in ("base", "top"))
        if start > end:
            raise Damaged(f"the class archive cannot lie from {start:#x} to {end:#x}", start)
        return [CacheLayer(0, start, [CacheArea("class archive", start, end)], end - start)] if start else []

    def entries(self) -> Sequence[CacheEntry]:
        return [
            CacheEntry("CLASS", each.address, "Klass", name=each.name.replace(".", "/"))
            for layer in self.layers()
            for each in self._classes().all()
            if 0 <= each.address - layer.address < layer.size
        ]

    def file(self) -> tuple[str | None, str | None]:
        """Return the archive's file, unless the VM has read it into memory of its own."""
        mapped = (self._target.modules.at(layer.address) for layer in self.layers())
        return next(((module.name, module.path) for module in mapped if module), (None, None))

    def stored_form(self, loaded: JavaClass | JavaMethod) -> int:
        return loaded.address

    def class_path(self, address: int) -> Sequence[PathEntry]:
        raise Unsupported("the class paths of HotSpot's archive are not read; see !sysprops java.class.path")

    def flags(self, layer: CacheLayer | None) -> tuple[int, Sequence[str]]:
        raise Unsupported("HotSpot's class archive has no such flags; see !flags shared")

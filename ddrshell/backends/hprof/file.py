"""An open HPROF file, whose memory is its image in the cache."""

from pathlib import Path

from ddrshell.arch.byte_order import LITTLE
from ddrshell.backends.hprof.catalogue import Catalogue
from ddrshell.backends.hprof.sizes import Sizes
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.target.cache import CachedValues, cache_key, source_of
from ddrshell.target.cache.entries import cached_entry
from ddrshell.target.containers.contents import Contents
from ddrshell.target.dump import Dump
from ddrshell.target.memory import Extent, Memory
from ddrshell.target.modules import map_file
from ddrshell.target.object_layout import ObjectLayout
from ddrshell.target.sources import Sources

CATALOGUE = "catalogue.json"
IMAGE = "image"


class HprofFile(Dump):
    def __init__(self, path: Path, sources: Sources, contents: Contents) -> None:
        super().__init__(path, contents)
        files = [source_of(self.plain_path)]  # What is cached goes when one of them is deleted or changed.
        self._index = cached_entry(cache_key("hprof", files, [""]), self._write_index)
        self.catalogue = catalogue = Catalogue.decode((self._index.folder / CATALOGUE).read_bytes())
        self.memory_path = self._index.folder / IMAGE
        image = map_file(self.memory_path)
        self.memory = Memory([Extent(start, end, image, at) for start, end, at in catalogue.extents], order=LITTLE)
        self.facts, self.written = CachedValues(files), catalogue.milliseconds / 1000
        self.given_layout = ObjectLayout.parse(sources.object_layout) if sources.object_layout else None
        layout = self.given_layout or ObjectLayout(*catalogue.layout)
        self.sizes = Sizes(layout, catalogue.alignment, catalogue.fills_gaps)
        if self.sizes.layout.reference < catalogue.reference[0]:
            raise CannotOpen(f"--object-layout {self.given_layout} has references that cannot reach all of its ids")

    @property
    def is_cut_off(self) -> bool:
        return self.catalogue.is_cut_off

    def _write_index(self, folder: Path) -> None:
        from ddrshell.backends.hprof.reading.indexing import index_file

        catalogue = index_file(self.image, folder / IMAGE)
        self.require_unchanged()
        (folder / CATALOGUE).touch(0o600)
        (folder / CATALOGUE).write_bytes(catalogue.encoded())

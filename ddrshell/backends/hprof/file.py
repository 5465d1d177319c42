"""An open HPROF file. It is read where it lies, through an index in the cache."""

import os
from pathlib import Path
from typing import BinaryIO

from ddrshell.backends.hprof.catalogue import Catalogue
from ddrshell.backends.hprof.image import Image
from ddrshell.backends.hprof.sizes import Sizes
from ddrshell.target.cache import CachedValues, cache_key, source_of
from ddrshell.target.cache.entries import cached_entry
from ddrshell.target.containers.contents import Contents
from ddrshell.target.dump import Dump
from ddrshell.target.object_layout import ObjectLayout
from ddrshell.target.sources import Sources

CATALOGUE = "catalogue.json"


class HprofFile(Dump):
    def __init__(self, path: Path, sources: Sources, contents: Contents) -> None:
        super().__init__(path, contents)
        files = [source_of(self.plain_path)]  # What is cached goes when one of them is deleted or changed.
        self.given_layout = ObjectLayout.parse(sources.object_layout) if sources.object_layout else None
        self.index = cached_entry(cache_key("hprof", files, [""], self.given_layout), self._write_index)
        self.catalogue = catalogue = Catalogue.decode((self.index.folder / CATALOGUE).read_bytes())
        self.memory = self._image = Image(self.content, catalogue, self.index.folder)
        self.facts, self.written = CachedValues(files), catalogue.milliseconds / 1000
        self.sizes = Sizes(ObjectLayout(*catalogue.layout), catalogue.alignment, catalogue.fills_gaps)

    @property
    def is_cut_off(self) -> bool:
        return self.catalogue.is_cut_off

    def memory_file(self) -> BinaryIO:
        self._image.prepare_all()
        return open(os.dup(self._image.file.fileno()), "rb")

    def _write_index(self, folder: Path) -> None:
        from ddrshell.backends.hprof.reading.indexing import index_file

        catalogue = index_file(self.content, folder, self.given_layout)
        self.require_unchanged()
        (folder / CATALOGUE).touch(0o600)
        (folder / CATALOGUE).write_bytes(catalogue.encoded())

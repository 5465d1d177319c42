"""An open PHD file, with its index in the cache."""

from pathlib import Path
from typing import TYPE_CHECKING

from ddrshell.backends.phd.catalogue import Catalogue
from ddrshell.backends.phd.header import read_header
from ddrshell.target.cache import CachedValues, cache_key, source_of
from ddrshell.target.cache.entries import cached_entry
from ddrshell.target.containers.contents import Contents
from ddrshell.target.dump import Dump
from ddrshell.target.memory import Memory

if TYPE_CHECKING:
    from ddrshell.compiled.arrays import Array

CATALOGUE = "catalogue.json"


class PhdFile(Dump):
    def __init__(self, path: Path, contents: Contents) -> None:
        super().__init__(path, contents)
        files = [source_of(self.plain_path)]
        self.header, self.facts, self.memory = read_header(self.image), CachedValues(files), Memory([])
        self._index = cached_entry(cache_key("phd", files, [""]), self._write_index)
        self.catalogue = Catalogue.decode((self._index.folder / CATALOGUE).read_bytes())

    @property
    def is_cut_off(self) -> bool:
        return self.catalogue.is_cut_off

    def column(self, name: str, kind: str) -> "Array":
        """Return an array of the index, mapped read-only from its file."""
        import numpy as np

        return np.asarray(np.memmap(self._index.folder / name, kind, "r"))

    def _write_index(self, folder: Path) -> None:
        from ddrshell.backends.phd.indexing import Indexer

        catalogue = Indexer(self.image, self.header, folder).run()
        self.require_unchanged()
        (folder / CATALOGUE).touch(0o600)
        (folder / CATALOGUE).write_bytes(catalogue.encoded())

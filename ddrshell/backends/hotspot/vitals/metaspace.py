"""What each class loader has taken from the metaspace.

None of it is exported. A loader's data points to its metaspace, that to two arenas (one for classes, one for the rest),
and each arena to its chunks. The path is found by its shape, and confirmed by a chunk that holds a known method.

Source: memory/metaspace/metachunk.hpp and metaspaceArena.hpp, JDK 16 to 25; memory/metachunk.hpp and SpaceManager in
memory/metaspace.cpp, JDK 8 to 15.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from ddrshell.backends.hotspot.classes.service import HotSpotClasses
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.plumbing.errors import Damaged, Unsupported
from ddrshell.plumbing.problems import Problems, chain
from ddrshell.target.memory import WORD

FIRST_ELASTIC = 16  # the release that moved a chunk's header out of the chunk
SMALLEST_CHUNK = 1 << 10  # Every chunk is aligned to it.
MAX_CHUNK = 1 << 28
IN_USE = 1  # Metachunk::State
SPACE_WORDS = 4  # searched for a pointer to an arena
ARENA_WORDS = 7  # searched for its list of chunks
MAX_PROBED = 400  # loaders, the oldest ones


class Metachunk(NamedTuple):
    start: int
    used: int
    committed: int
    next: int


class ChunkListOffsets(NamedTuple):
    """Offsets: in the loader's data, in its metaspace, and in an arena."""

    space: int
    arena: int
    chunks: int


class Metaspace:
    def __init__(self, types: VmStructs, problems: Problems, classes: HotSpotClasses) -> None:
        self._types, self.problems, self._classes = types, problems, classes
        self._memory = types.memory
        self._is_elastic = types.release >= FIRST_ELASTIC

    def chunks(self, data: int, of_classes: bool) -> Iterator[Metachunk]:
        """Yield the chunks in one of a ClassLoaderData's two arenas. That for classes follows the other."""
        path, read = self._path, self._memory.u64
        if (space := read(data + path.space)) and (arena := read(space + path.arena + (WORD if of_classes else 0))):
            yield from self._listed_chunks(arena + path.chunks)

    def _listed_chunks(self, heads: int) -> Iterator[Metachunk]:
        # JDK 8 keeps a list for each of four sizes.
        lists = 4 if self._types.release == 8 else 1
        for head in self._memory.words(heads, lists):
            yield from map(self._chunk, chain(head, lambda address: self._chunk(address).next))

    def _chunk(self, address: int) -> Metachunk:
        if self._is_elastic:
            start, used, committed, _, _, _, following = self._memory.words(address, 7)
            state = self._memory.u8(address + 3 * WORD + 1)
            chunk = Metachunk(start, used * WORD, committed * WORD, following)
            is_valid = state == IN_USE and start and not start % SMALLEST_CHUNK
        else:
            size, following, _, _, top = self._memory.words(address, 5)
            chunk, is_valid = Metachunk(address, top - address, size * WORD, following), size > 0
        if not (is_valid and 0 <= chunk.used <= chunk.committed <= MAX_CHUNK):
            raise Damaged(f"no metaspace chunk is at {address:#x}", address)
        return chunk

    @cached_property
    def _path(self) -> ChunkListOffsets:
        with self.problems.held_back() as met:
            for data, method in self._known_methods():
                for path, heads in self._candidates(data):
                    with suppress(Damaged):
                        if any(0 <= method - chunk.start < chunk.used for chunk in self._listed_chunks(heads)):
                            return path
        if met:
            raise Damaged(f"no method is known to confirm the way to it: {met[0].message}", met[0].address)
        raise Unsupported("no loader's metaspace has the shape that this release is known to have")

    def _known_methods(self) -> Iterator[tuple[int, int]]:
        """Yield each loader's data with a method of its newest class. An archived one is in no chunk, and fails."""
        classes = self._classes
        for data in classes.loaders.all()[-MAX_PROBED:]:
            with suppress(Damaged):
                newest = next(classes.loaders.class_addresses(data), 0)
                yield from ((data, method.address) for method in classes.at(newest).methods[:1])

    def _candidates(self, data: int) -> Iterator[tuple[ChunkListOffsets, int]]:
        for space_at, space in self._pointers(data, self._types.size("ClassLoaderData") // WORD):
            for arena_at, arena in self._pointers(space, SPACE_WORDS):
                first = 2 if self._types.release == 8 else 0  # The lists follow a lock and a type.
                for offset in range(first * WORD, ARENA_WORDS * WORD, WORD):
                    yield ChunkListOffsets(space_at, arena_at, offset), arena + offset

    def _pointers(self, address: int, count: int) -> Iterator[tuple[int, int]]:
        for number, word in enumerate(self._memory.words(address, count)):
            if not word % WORD and self._memory.readable(word, ARENA_WORDS * WORD):
                yield number * WORD, word

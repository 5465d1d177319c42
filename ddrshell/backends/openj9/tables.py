"""Walks of any segment list, pool or hash table that a user names. They go on past damage, by a second way in.

Source: OMR's util/pool/pool.c and util/hashtable/hashtable.c, and vm/segment.c, OpenJ9 0.46 to 0.60.
"""

from collections.abc import Iterator, Mapping
from functools import partial

from ddrshell.backends.openj9.pools import MAX_BUCKETS, MAX_PUDDLE_ELEMENTS, marked_in, require_count, wide_relative
from ddrshell.backends.openj9.segments import free_gap, segment_lists, segments_in, use_of
from ddrshell.backends.openj9.structures import Lazy
from ddrshell.layout.types import Struct
from ddrshell.model.objects import Objects
from ddrshell.model.vm_tables import LoaderSegments, Segment, VmTables
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded, chain
from ddrshell.target.memory import WORD

MAX_ELEMENT_SIZE = 1 << 24
TREE_TAG = 1  # in a bucket whose chain has become a tree
BUCKETS_AT_ONCE = 4096


class OpenJ9Tables(VmTables):
    def __init__(self, java_vm: Struct, problems: Problems, objects: Lazy[Objects]) -> None:
        self._java_vm, self._types, self._memory = java_vm, java_vm.types, java_vm.types.memory
        self._problems, self._objects = problems, objects

    def segment_lists(self) -> Mapping[str, int]:
        return {field: holder[field] for holder, field, _ in segment_lists(self._java_vm) if holder[field]}

    def segments(self, address: int) -> Iterator[Segment]:
        listed = self._types.view("J9MemorySegmentList", address)
        uses = {holder[field]: use for holder, field, use in segment_lists(self._java_vm)}
        if address not in uses:
            self._pool_at(listed["segmentPool"], f"no J9MemorySegmentList is at {address:#x}")
        is_code = address == self.segment_lists().get("codeCacheList")
        for view in self._segments_of(listed):
            with self._problems.guard(f"the segment at {view.address:#x}"):
                yield self._segment(view, uses.get(address), is_code)

    def loader_segments(self) -> Iterator[LoaderSegments]:
        flags = self._types.constants("J9MemorySegment")
        for address in self.pool(self._java_vm["classLoaderBlocks"]):
            with self._problems.guard(f"the segments of the J9ClassLoader at {address:#x}"):
                loader = self._types.view("J9ClassLoader", address)
                segments = list(loader.follow("classSegments").linked("nextSegmentInClassLoader"))
                ram, rom = (
                    [segment["size"] for segment in segments if segment["type"] & flags[f"MEMORY_TYPE_{kind}_CLASS"]]
                    for kind in ("RAM", "ROM")
                )
                yield LoaderSegments(address, self._loader_name(loader), ram, rom)

    def pool(self, address: int) -> Iterator[int]:
        pool = self._pool_at(address, f"no J9Pool is at {address:#x}")
        for puddle in self._puddles(pool):
            with self._problems.guard(f"a puddle of the pool at {address:#x}"):
                start, offsets = marked_in(pool, puddle)
                yield from (start + offset for offset in offsets)
                require_count(puddle, len(offsets))

    def hash_table(self, address: int) -> Iterator[int]:
        table = self._types.view("J9HashTable", address)
        if not (0 < table["tableSize"] <= MAX_BUCKETS and 0 < table["entrySize"] < table["listNodeSize"]):
            sizes = f"{table['tableSize']:,} buckets and entries of {table['entrySize']:,} bytes"
            raise Damaged(f"no J9HashTable is at {address:#x}: it would have {sizes}", address)
        what, seen = f"the hash table at {address:#x}", set[int]()
        # Every node lies in a pool, which so has those that a broken chain hides.
        nodes = dict.fromkeys(self._nodes(table, "listNodePool"))
        with self._problems.guard(what):
            for slot, word in self._buckets(table):
                with self._problems.guard(f"the bucket at {slot:#x} of {what}"):
                    for entry in self._chain(table, word, nodes) if table["listNodePool"] else [slot]:
                        if entry not in seen:
                            seen.add(entry)
                            yield entry
        if unlinked := [node for node in nodes if node not in seen]:
            self._problems.report(
                f"no bucket of {what} leads to {len(unlinked):,} of its nodes; they come last", address
            )
        in_trees = [node + self._types.size("J9AVLTreeNode") for node in self._nodes(table, "treeNodePool")]
        yield from (*in_trees, *unlinked)
        if (count := len(seen) + len(in_trees) + len(unlinked)) != table["numberOfNodes"]:
            self._problems.report(f"{what} counts {table['numberOfNodes']:,} entries, but has {count:,}", address)

    def _loader_name(self, loader: Struct) -> str:
        own = {self._java_vm["systemClassLoader"]: "boot", self._java_vm["anonClassLoader"]: "hidden classes"}
        if loader.address in own:
            return own[loader.address]
        word = loader["classLoaderObject"]
        return self._objects().identify(word).class_name if word else "being unloaded"

    def _nodes(self, table: Struct, pool: str) -> list[int]:
        what = f"the {pool} of the hash table at {table.address:#x}"
        return self._problems.readable(what, self.pool(table[pool])) if table[pool] else []

    def _buckets(self, table: Struct) -> Iterator[tuple[int, int]]:
        """Yield the address and the content of each bucket that is not empty."""
        for first in range(0, table["tableSize"], BUCKETS_AT_ONCE):
            start = table["nodes"] + WORD * first
            words = self._memory.words(start, min(BUCKETS_AT_ONCE, table["tableSize"] - first))
            yield from ((start + WORD * position, word) for position, word in enumerate(words) if word)

    def _chain(self, table: Struct, first: int, nodes: Mapping[int, None]) -> Iterator[int]:
        link = table["listNodeSize"] - WORD
        for node in () if first & TREE_TAG else chain(first, lambda node: self._memory.u64(node + link)):
            if nodes and node not in nodes:
                raise Damaged(f"it leads to {node:#x}, which is not one of the table's nodes", node)
            yield node

    def _pool_at(self, address: int, complaint: str) -> Struct:
        try:
            pool = self._types.view("J9Pool", address)
            size, capacity = pool["elementSize"], pool["elementsPerPuddle"]
        except Damaged as damage:
            raise Damaged(f"{complaint}: {damage}", address) from damage
        fits = 0 < size <= MAX_ELEMENT_SIZE and 0 < capacity <= MAX_PUDDLE_ELEMENTS
        if not fits or size * capacity > pool["puddleAllocSize"]:
            raise Damaged(f"{complaint}: a puddle would have {capacity:,} elements of {size:,} bytes", address)
        return pool

    def _puddles(self, pool: Struct) -> list[Struct]:
        """Return the puddles. Behind a broken link, some are still reached from the list of those that have room."""
        view, puddles = partial(self._types.view, "J9PoolPuddle"), dict[int, None]()
        lists = self._types.view("J9PoolPuddleList", wide_relative(pool, "puddleList"))

        def linked(first: int, link: str, back: str) -> Iterator[int]:
            previous = None
            for address in chain(first, lambda puddle: wide_relative(view(puddle), link)):
                if previous not in (None, wide_relative(view(address), back)):
                    raise Damaged(f"the puddle at {address:#x} does not point back to that at {previous:#x}", address)
                yield (previous := address)

        what = f"the puddles of the pool at {pool.address:#x}"
        with self._problems.guard(what):
            puddles.update((at, None) for at in linked(wide_relative(lists, "nextPuddle"), "nextPuddle", "prevPuddle"))
            if abs(sum(view(at)["usedElements"] for at in puddles) - lists["numElements"]) > 1:
                raise Damaged(f"they do not add up to its {lists['numElements']:,} elements", lists.address)
            return list(map(view, puddles))
        with self._problems.held_back(), self._problems.guard(what):
            first = wide_relative(lists, "nextAvailablePuddle")
            for start in linked(first, "nextAvailablePuddle", "prevAvailablePuddle"):
                for links in () if start in puddles else (("nextPuddle", "prevPuddle"), ("prevPuddle", "nextPuddle")):
                    puddles.update(dict.fromkeys(self._problems.readable(what, linked(start, *links))))
        return list(map(view, puddles))

    def _segments_of(self, listed: Struct) -> list[Struct]:
        """Return a list's segments. Those behind a broken link come from the pool that has them all."""
        segments: dict[int, Struct] = {}
        what = f"the list of segments at {listed.address:#x}"
        with self._problems.guard(what):
            for segment in segments_in(listed):
                if segment["memorySegmentList"] not in (0, listed.address):
                    raise Damaged(
                        f"it leads to {segment.address:#x}, which is not one of its segments", segment.address
                    )
                segments[segment.address] = segment
        pooled = self._problems.readable(what, self.pool(listed["segmentPool"]))
        unlinked = [self._types.view("J9MemorySegment", address) for address in pooled if address not in segments]
        if unlinked:
            message = f"{what} lacks {len(unlinked):,} of those in its pool; they come last"
            self._problems.report(message, unlinked[0].address)
        return [*segments.values(), *unlinked]

    def _segment(self, view: Struct, use: str | None, is_code: bool) -> Segment:
        start, end, size, kind = view["heapBase"], view["heapTop"], view["size"], view["type"]
        used = None
        with self._problems.guard(f"the segment at {view.address:#x}"):
            bounded(end - start, size, "its extent", view.address)
            if is_code:
                free = self._free_code(range(start, end))
                used = None if free is None else size - free
            else:
                used = bounded(view["heapAlloc"] - start, size, "its use", view.address)
        known = self._types.constants("J9MemorySegment")
        names = self._types.enumerators("J9MemorySegment", "MEMORY_TYPE_")
        flags = [name for bit, name in sorted(names.items()) if bit.bit_count() == 1 and kind & bit]
        return Segment(view.address, start, end, size, used, kind, flags, use or use_of(kind, known))

    def _free_code(self, segment: range) -> int | None:
        """Return the free bytes of a code cache, or of the repository that the caches are cut from.

        That starts like a cache whose gap reaches from 0 to its free bytes (OMR's OMRCodeCacheManager.cpp).
        """
        if self._memory.readable(segment.start, WORD) and (ends := self._memory.u64(segment.start)):
            warm, cold = self._memory.words(ends, 2)
            if not warm:
                return bounded(cold, len(segment), "the free space of the code caches", ends)
        return free_gap(self._memory, segment)

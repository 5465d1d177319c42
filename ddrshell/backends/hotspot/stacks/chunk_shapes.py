"""Sorts many stack chunks by their frames, so that only one of each shape has to be unwound.

A frozen frame holds no address of its own chunk. So two chunks that agree in every word that unwinding reads have
the same frames, at the same distances from their tops.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ddrshell.backends.hotspot.stacks.activation import Activation
from ddrshell.backends.hotspot.stacks.chunks import CHUNK_HAS_BITMAP, CHUNK_IS_VISITED, StackChunk
from ddrshell.backends.hotspot.stacks.unwinder import JavaUnwinder
from ddrshell.model.bulk import Array, BulkReader, group_positions
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD

MIN_ALIKE = 4  # Fewer are unwound faster one by one.
MAX_SPLITS = 32
MAX_CHAIN = 8  # of one continuation's chunks


class ChunkShape(NamedTuple):
    example: StackChunk
    activations: Sequence[Activation]
    members: Array  # positions among the chunks; the next three are by member
    starts: Array
    tops: Array
    ends: Array


class Chains(NamedTuple):
    chunks: Array
    owners: Array  # by chunk, the innermost first: the position of its thread
    is_frozen: Array  # by thread: all of its frames are in these chunks


def chains_of(bulk: BulkReader, threads: Sequence[int]) -> Chains:
    """Return the stack chunks of each of these unmounted virtual threads."""
    (continuations,) = bulk.fields(np.array(threads, np.int64), "cont")
    chunks, mounted = bulk.fields(continuations, "tail", "mounted")
    is_frozen, owners, levels = mounted == 0, np.arange(len(threads)), []
    for _ in range(MAX_CHAIN):
        owners, chunks = owners[chunks != 0], chunks[chunks != 0]
        levels.append((chunks, owners))
        (chunks,) = bulk.fields(chunks, "parent")
    is_frozen[owners[chunks != 0]] = False
    all_chunks, all_owners = map(np.concatenate, zip(*levels, strict=True))
    return Chains(all_chunks, all_owners, is_frozen)


def shapes_of(unwinder: JavaUnwinder, bulk: BulkReader, chunks: Array) -> Iterator[ChunkShape]:
    """Yield the groups of chunks that have the same frames. A rare chunk, or one that meets a problem, is in none."""
    if not len(chunks):
        return
    chunk_class = unwinder.objects().class_of(int(chunks[0]))
    has_bottom = chunk_class.instance_field("bottom") is not None
    size, sp, flags, bottom = bulk.fields(chunks, "size", "sp", "flags", "bottom" if has_bottom else "argsize")
    bottom = bottom if has_bottom else size - bottom
    starts = chunks + (chunk_class.instance_size or 0)
    tops, valid = starts + sp * WORD, np.flatnonzero((sp >= 0) & (bottom >= 0) & (sp <= size) & (bottom <= size))
    keys = (bottom - sp) << 8 | (flags & (CHUNK_HAS_BITMAP | CHUNK_IS_VISITED))
    pending = [(valid[positions], 0) for positions in group_positions(keys[valid])]
    while pending:
        members, splits = pending.pop()
        if len(members) < MIN_ALIKE or splits > MAX_SPLITS:
            continue
        if not (unwound := _unwound(unwinder, int(chunks[members[0]]))):
            continue
        example, activations = unwound
        for address in example.deciding:
            words = bulk.words(tops[members] + (address - example.top), WORD)
            if (differs := words != words[0]).any():
                # Up to here they agree with the example, so this word decides for them too.
                others, members = members[differs], members[~differs]
                pending += [(others[positions], splits + 1) for positions in group_positions(words[differs])]
        yield ChunkShape(example, activations, members, starts[members], tops[members], (starts + size * WORD)[members])


def _unwound(unwinder: JavaUnwinder, address: int) -> tuple[StackChunk, list[Activation]] | None:
    with unwinder.problems.held_back() as met, suppress(Damaged):
        chunk = StackChunk(unwinder.objects(), address)
        activations = list(unwinder.chunk_frames(chunk))
        chunk.require_inside(*chunk.deciding)
        return None if met else (chunk, activations)
    return None


def same_frames(unwinder: JavaUnwinder, bulk: BulkReader, threads: Sequence[int]) -> list[Array]:
    """Return the positions of unmounted virtual threads, grouped by their frames. Each thread is in one group."""
    chunks, owners, is_frozen = chains_of(bulk, threads)
    numbers = -1 - np.arange(len(chunks))  # A chunk of no shape is like no other.
    for number, shape in enumerate(shapes_of(unwinder, bulk, chunks)):
        numbers[shape.members] = number
    keys = np.where(is_frozen, 0, 1 + np.arange(len(threads)))
    for level in np.split(np.arange(len(chunks)), np.flatnonzero(np.diff(owners) <= 0) + 1):
        pairs = (keys[owners[level]] << 32) + numbers[level]
        keys[owners[level]] = keys.max() + 1 + np.unique(pairs, return_inverse=True)[1]
    return list(group_positions(keys))

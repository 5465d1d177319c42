"""Damage to a core, made in a private mapping. The file is neither copied nor changed."""

import mmap
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from unittest.mock import patch

from ddrshell.api import session
from ddrshell.target import dump, symbols
from ddrshell.target.cache import CachedValues
from ddrshell.target.elf_core import core
from ddrshell.target.watching import Watch

THRESHOLDS = {
    "backends.hotspot.lazy.MIN_BULK": 1,
    "backends.hotspot.stacks.chunk_shapes.MIN_ALIKE": 1,
    "analysis.heap.description.MANY_CLASSES": 50,
}


@dataclass
class Harm:
    writes: list = field(default_factory=list)  # file offset, bytes in hex, and what was aimed at
    lost: list = field(default_factory=list)  # start and end of addresses that the core leaves out
    length: int = 0  # where the file is cut; 0 if it is whole
    short_cuts: bool = False  # Threads and classes are read as they are when there are thousands.


def _no_facts(sources):
    """The disk cache would hide the damage, or keep it for the healthy core."""
    return CachedValues([])


@cache
def _facts_of_file(sources, *rest):
    return CachedValues(sources, *rest)


def _library_facts(sources, *rest):
    """What is read from a library's file is the same in every case, and a forked process inherits it."""
    return _facts_of_file(tuple(sources), *rest) if sources else CachedValues([])


_demangled_once = cache(symbols.demangled)  # Each call starts a process.
_exported, _exported_by_file = symbols.Symbols.exported, {}


def _exported_once(table, module):
    if not module.headers or isinstance(module.file, str):  # Then they come from the core's own, harmed pages.
        return _exported(table, module)
    key = module.local_path, module.bias
    if key not in _exported_by_file:
        _exported_by_file[key] = _exported(table, module)
    return _exported_by_file[key]


@contextmanager
def harmed(path, harm):
    """Inside, the plain core at `path` opens with the damage."""
    map_file, index_core, overlaid = dump.map_file, core.index_core, session.overlaid

    def map_harmed(wanted):
        if wanted != path:
            return map_file(wanted)
        with path.open("rb") as file:
            return overwritten(mmap.mmap(file.fileno(), harm.length, access=mmap.ACCESS_COPY))

    def watch_whole(wanted, _):
        return Watch(wanted, map_file(wanted))  # Beside a cut mapping, the file would seem to have grown.

    def overlaid_harmed(original, changes):
        altered = overlaid(original, changes)  # `!set` maps the file anew.
        overwritten(altered.memory.extents[0].buffer)
        return altered

    def overwritten(image):
        for offset, text, *_ in harm.writes:
            data = bytes.fromhex(text)[: max(len(image) - offset, 0)]
            image[offset : offset + len(data)] = data
        return image

    def index_harmed(image):
        index = index_core(image)
        for start, end in harm.lost:
            index["segments"] = [part for segment in index["segments"] for part in _without(segment, start, end)]
        return index

    with (
        patch.object(dump, "map_file", map_harmed),
        patch.object(dump, "Watch", watch_whole),
        patch.object(core, "CachedValues", _no_facts),
        patch.object(session, "overlaid", overlaid_harmed),
        patch.object(core, "index_core", index_harmed),
        patch.object(symbols, "CachedValues", _library_facts),
        patch.object(symbols, "demangled", lambda names: _demangled_once(tuple(names))),
        patch.object(symbols.Symbols, "exported", _exported_once),
        ExitStack() as stack,
    ):
        for name, value in THRESHOLDS.items() if harm.short_cuts else ():
            stack.enter_context(patch(f"ddrshell.{name}", value))
        yield


def _without(segment, start, end):
    address, size, offset, written, flags = segment
    if not address <= start < address + written:
        return [segment]
    kept, resumed = start - address, min(end - address, written)
    rest = [address + resumed, size - resumed, offset + resumed, written - resumed, flags]
    return [[address, resumed, offset, kept, flags], *[rest] * (resumed < size)]

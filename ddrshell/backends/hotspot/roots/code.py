"""The objects in the constant tables of compiled methods."""

from collections.abc import Sequence
from contextlib import suppress

from ddrshell.backends.hotspot.code.blobs import MAX_ENTRIES
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.layout.types import Struct
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import WORD


def constants_of(objects: HotSpotObjects, nmethod: Struct) -> list[int]:
    """Return the objects that a compiled method embeds. Dead code names dead ones, so a header must be sound."""
    targets = []
    for word in filter(None, _table(nmethod)):
        with suppress(Damaged):
            target = objects.collector.resolve_in_frame(word)
            objects.class_of(target)
            targets.append(target)
    return targets


def _table(nmethod: Struct) -> Sequence[int]:
    start = nmethod["_oops_offset", "_data_offset"]
    if nmethod.has("_metadata_offset"):
        end = nmethod["_metadata_offset"] + (0 if nmethod.has("_oops_offset") else start)
    else:
        end = nmethod["_size"]
    count = bounded((end - start) // WORD, MAX_ENTRIES, "the number of compiled constants", nmethod.address)
    return nmethod.types.memory.words(nmethod.address + start, count)

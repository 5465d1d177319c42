"""How far a full collection has come. No field says so, but the VM thread's frames hold the titles for its log.

A frame can also hold a title that an earlier phase or collection left there, so the gravest one found counts.

Source: the GCTraceTime titles in genMarkSweep.cpp, serialFullGC.cpp, psParallelCompact.cpp and G1's full collector, JDK
8 to 25.
"""

import re
from collections.abc import Callable
from enum import IntEnum

from ddrshell.backends.hotspot.libjvm import text_or_none
from ddrshell.backends.hotspot.threads.platform import stacks_of_vm_threads
from ddrshell.target.process import Target


class Compaction(IntEnum):
    MARKING = 1
    PLANNING = 2  # Headers hold where their objects will go.
    ADJUSTING = 3  # References lead to where their objects will go.
    MOVING = 4
    UNKNOWN = 5  # It may be any, so the worst is assumed.


PHASES = {
    Compaction.MARKING: re.compile(r"phase 1\b|(marking|summary) phase$", re.IGNORECASE),
    Compaction.PLANNING: re.compile(r"[Pp]hase 2\b|Forward$"),
    Compaction.ADJUSTING: re.compile(r"phase 3\b|adjust (roots|pointers)$", re.IGNORECASE),
    Compaction.MOVING: re.compile(r"phase [45]\b|compaction phase$|post compact$", re.IGNORECASE),
}
FULL = re.compile(r"Pause Full$|Full GC \(")
YOUNG = re.compile(r"Pause Young|Scavenge$")


def compaction(target: Target, is_in_heap: Callable[[int], bool]) -> Compaction | None:
    """Return the phase of a full collection, for a dump taken in a pause. Return None for any other kind of pause."""
    stacks = stacks_of_vm_threads(target, ())
    words = {word for stack in stacks for word in target.memory.order.words(stack)}
    titles = {text_or_none(target.memory, word, inline=True) or "" for word in words if not is_in_heap(word)}
    if not any(map(FULL.match, titles)):
        return None
    phases = [phase for phase, pattern in PHASES.items() if any(map(pattern.match, titles))]
    if any(map(YOUNG.match, titles)):
        return Compaction.UNKNOWN  # One of the two is a leftover, or a scavenge that failed became a full collection.
    return max(phases, default=Compaction.UNKNOWN)

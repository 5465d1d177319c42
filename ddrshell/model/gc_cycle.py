"""A garbage collection that was in progress when the dump was taken."""

from typing import NamedTuple


class GcCycle(NamedTuple):
    name: str  # "scavenge", "concurrent scavenge", "full collection", ...
    phase: str | None  # what it was doing: "marking", "copying objects", ...; None if the dump does not say
    moving: bool  # Objects were being copied or compacted, so some are in two places or have stale references.

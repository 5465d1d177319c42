"""What a VM has noted of its garbage collections."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

# "full" is OpenJ9's global collection. The program runs on during a "concurrent" one, but for some short pauses.
GcKind = Literal["young", "full", "concurrent", "any"]


class GcTotal(NamedTuple):
    """The collections of one kind since the VM started."""

    kind: GcKind
    collections: int
    seconds: float | None = None  # for which they stopped the program


class GcRun(NamedTuple):
    """One collection. Its times are in seconds, and its sizes are the bytes of the heap in use."""

    kind: GcKind
    start: float
    end: float
    before: int | None = None
    after: int | None = None


class GcHistory(NamedTuple):
    totals: Sequence[GcTotal] = ()
    recent: Sequence[GcRun] = ()  # the oldest first
    now: float | None = None  # the time of the dump, on the clock of `recent`; None if it is unknown
    running_since: float | None = None  # the start of a collection that had not ended
    time_share: float | None = None  # the VM's own moving average, where it lists no collections
    last_freed: int | None = None  # bytes, likewise

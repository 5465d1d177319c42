"""The collector's counts, and the figures by which it decides that collection is excessive.

Source: MM_ExcessiveGCStats and MM_Collector::checkForExcessiveGC in OMR's gc/base, OpenJ9 0.46 to 0.59.
"""

from ddrshell.layout.types import Struct
from ddrshell.model.gc_history import GcHistory, GcTotal

MAX_COLLECTIONS = 1 << 40


def gc_history(extensions: Struct) -> GcHistory:
    """Return the totals. The share of the time is a percentage that the VM averages at each global collection."""
    if extensions["_isVLHGC"]:
        totals = [GcTotal("any", extensions.follow("globalVLHGCStats")["gcCount"])]
    else:
        totals = [GcTotal("full", extensions.follow("globalGCStats")["gcCount"])]
        if extensions["scavengerEnabled"]:
            totals.insert(0, GcTotal("young", extensions.follow("scavengerStats")["_gcCount"]))
    totals = [total for total in totals if total.collections < MAX_COLLECTIONS]
    excess = extensions.follow("excessiveGCStats")
    if not excess["gcCount"]:
        return GcHistory(totals)
    (percent,) = extensions.types.memory.array("f", excess.address_of("avgGCToUserTimeRatio"), 1)
    freed = excess["freeMemorySizeAfter"] - excess["freeMemorySizeBefore"]
    has_ended = excess["endGCTimeStamp"] >= excess["startGCTimeStamp"]
    share = percent / 100 if 0 < percent <= 100 else None
    return GcHistory(totals, time_share=share, last_freed=max(freed, 0) if has_ended else None)

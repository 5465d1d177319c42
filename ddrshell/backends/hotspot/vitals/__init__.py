"""HotSpot's metaspace, code cache, counters and event logs."""

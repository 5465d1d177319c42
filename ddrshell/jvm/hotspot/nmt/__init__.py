"""The native blocks of HotSpot, under native memory tracking."""

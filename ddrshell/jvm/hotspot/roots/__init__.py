"""What keeps objects alive in a HotSpot VM."""

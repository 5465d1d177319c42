"""HotSpot's Java frames."""

"""HotSpot's native blocks and their guards."""

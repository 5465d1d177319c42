"""HotSpot's platform and virtual threads."""

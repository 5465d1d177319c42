"""HotSpot's generated code."""

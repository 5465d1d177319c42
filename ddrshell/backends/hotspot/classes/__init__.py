"""HotSpot's classes, fields and methods."""

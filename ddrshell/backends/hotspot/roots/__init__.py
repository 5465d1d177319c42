"""HotSpot's garbage collection roots."""

"""The HotSpot backend."""

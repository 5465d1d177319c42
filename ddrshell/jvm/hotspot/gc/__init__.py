"""One module for each HotSpot collector."""

"""ZGC, with either pointer layout."""

"""Writes the heap as an HPROF 1.0.2 file."""

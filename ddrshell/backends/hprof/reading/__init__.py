"""Turns an HPROF file into what the cache keeps of it."""

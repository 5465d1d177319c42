"""The shared class cache."""

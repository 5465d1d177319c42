"""Machine code, stack frames and virtual threads."""

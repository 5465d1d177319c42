"""Reads the Snap files that OpenJ9 writes beside its other dumps, and the files of -Xtrace:output."""

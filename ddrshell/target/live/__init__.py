"""Takes a core of a running process, on Linux."""

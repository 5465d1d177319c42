"""The VM-neutral model of a JVM, and one backend for each VM."""

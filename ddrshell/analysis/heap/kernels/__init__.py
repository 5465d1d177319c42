"""The compiled loops. They allocate nothing, check every index, and read memory only inside an area."""

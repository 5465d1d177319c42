"""The contract that a backend fulfils."""

"""The language in which commands take addresses and objects."""

"""A target that is read from an ELF core file."""

"""C types by name, from a DDR blob or from vmStructs."""

"""The dump file: containers, ELF, memory, modules and symbols."""

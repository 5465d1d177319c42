"""Runs loops over a whole dump as machine code: kernels are Python functions that numba compiles once."""

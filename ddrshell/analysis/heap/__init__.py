"""Whole-heap work. It never makes a Python object for each Java object."""

"""Compressed files and archives, known by their content."""

"""A case: the dumps that came together, in a folder, an archive or one file."""

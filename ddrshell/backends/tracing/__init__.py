"""Reads OpenJ9's trace buffers, which are the same in a core and in a Snap file."""

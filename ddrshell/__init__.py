"""A debugger shell for OpenJ9 and HotSpot core files."""

__version__ = "0.1.0"

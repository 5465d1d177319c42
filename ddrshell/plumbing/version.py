"""The release of ddrshell."""

__version__ = "0.2.0"

"""The OpenJ9 backend."""

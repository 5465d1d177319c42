"""OpenJ9's garbage collection roots."""

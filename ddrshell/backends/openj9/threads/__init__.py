"""OpenJ9's platform and virtual threads."""

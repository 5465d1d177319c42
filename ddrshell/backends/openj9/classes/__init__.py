"""OpenJ9's classes, fields and methods."""

"""OpenJ9's generated code."""

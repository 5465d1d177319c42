"""OpenJ9's Java frames."""

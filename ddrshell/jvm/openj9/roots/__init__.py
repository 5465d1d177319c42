"""What keeps objects alive in an OpenJ9 VM."""

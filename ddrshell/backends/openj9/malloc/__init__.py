"""OpenJ9's native blocks and their guards."""

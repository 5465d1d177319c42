"""Who holds which lock, and who waits for whom."""

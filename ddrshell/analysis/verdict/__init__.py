"""What rules yield, and the order in which it is shown."""

"""What the readers of thread dumps, javacores and crash logs share."""

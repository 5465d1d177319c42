"""Javacores: the text that OpenJ9 and IBM Java write on a signal, a crash or an OutOfMemoryError."""

"""From typed text to a command and its arguments."""

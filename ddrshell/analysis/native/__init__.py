"""Native frames, machine code and native memory."""

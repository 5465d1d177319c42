"""Machine code: its names, its instructions, and the stacks that it builds."""

"""From a dump to its cause: why it exists, what a value means, and the report of both."""

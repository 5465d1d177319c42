"""The exit statuses of a run, other than 0."""

FAILED = 1
WRONG_USAGE = 2
CANNOT_OPEN = 3
PARTIAL = 4

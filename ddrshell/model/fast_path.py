"""How a read in bulk hands its work to the code that reads one object at a time. This module needs no numpy."""

from ddrshell.plumbing.errors import Damaged, MissingLayout, ShellError


class NoFastPath(ShellError):
    """The work cannot be done in bulk, although the dump may be intact."""


# The caller of a fast path catches these and takes the slow one, which reports any damage where it lies.
# OverflowError comes of a damaged base or offset that does not fit an array's integers.
FAST_PATH_ERRORS = (NoFastPath, Damaged, MissingLayout, OverflowError)

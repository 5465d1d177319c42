"""Ends the process without Python's last collections, which would add a fifth to the time of a run."""

import atexit
import gc
import sys

_modules: list[object] = []


def end_without_collecting() -> None:
    """Call it early, so that every other exit handler comes first."""
    atexit.register(_freeze)


def _freeze() -> None:
    # Python empties the modules that are still alive at its end, and that closes a file that a plugin has left open.
    _modules.extend(sys.modules.values())
    gc.freeze()

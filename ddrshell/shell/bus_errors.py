"""Ends the run with a message when a page of a mapped file is gone, which the system signals with SIGBUS."""

import ctypes
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ddrshell.plumbing.leftovers import remove_leftovers
from ddrshell.shell.exit_statuses import FAILED
from ddrshell.target.watching import any_change

UNEXPLAINED = "a page of the dump or of a library cannot be read (SIGBUS): the file changed, or its disk failed"
Handler = ctypes.CFUNCTYPE(None, ctypes.c_int)


@contextmanager
def bus_errors_reported(report: Callable[[str], None]) -> Iterator[None]:
    """Handle SIGBUS inside the block: remove half-written files, call `report` with the cause, and exit."""
    if os.name != "posix":  # Windows lets nobody shorten a mapped file.
        yield
        return
    first = threading.Lock()

    def end_run(_: int) -> None:
        first.acquire()  # Several kernels may fault at once. The others wait here for the end.
        try:
            remove_leftovers()
            report(any_change() or UNEXPLAINED)
        finally:
            os._exit(FAILED)

    # Python runs its own handlers after the C handler returns, and to return is to fault again. This one runs at once.
    set_handler = ctypes.CDLL(None).signal
    set_handler.argtypes, set_handler.restype = (ctypes.c_int, ctypes.c_void_p), ctypes.c_void_p
    handler = Handler(end_run)
    previous = set_handler(signal.SIGBUS, handler)
    try:
        yield
    finally:
        set_handler(signal.SIGBUS, previous)

"""A progress bar on standard error, for work that turns out to be slow. Pipes and files never get one."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

DELAY = 0.4  # seconds before a bar appears, so that quick work has none
INTERVAL = 0.1  # seconds between updates
BAR = 30  # columns
CLEAR_LINE = "\r\x1b[K"


def _on_terminal() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def notice(message: str, only_on_terminal: bool = False) -> None:
    """Print a note on standard error, such as the reason for a wait."""
    if _on_terminal() or not only_on_terminal:
        print(f"{CLEAR_LINE * _on_terminal()}note: {message}", file=sys.stderr, flush=True)


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function to call, as often as is handy, with how much of `total` is done."""
    due = time.monotonic() + DELAY
    watched, drawn = _on_terminal(), False

    def show(done: int) -> None:
        nonlocal due, drawn
        if watched and time.monotonic() >= due:
            due, drawn = time.monotonic() + INTERVAL, True
            share = min(done / max(total, 1), 1)
            bar = "#" * int(share * BAR)
            print(f"{CLEAR_LINE}{title} [{bar:<{BAR}}] {share:.0%}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if drawn:
            print(CLEAR_LINE, end="", file=sys.stderr, flush=True)

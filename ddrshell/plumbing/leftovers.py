"""Half-written files and folders, which must go even if a signal ends the process. They hold a dump's secrets."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# These end a process without unwinding it. Windows has only the first.
ENDING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU")]
_paths: list[Path] = []


@contextmanager
def temporary(path: Path) -> Iterator[None]:
    """Remove whatever is at `path` when the block ends, or when a signal ends the process inside it."""
    # Only the main thread may handle signals. One that is ignored, as under nohup, or that a script handles, stays so.
    in_main_thread = threading.current_thread() is threading.main_thread()
    caught = [number for number in ENDING_SIGNALS if in_main_thread and signal.getsignal(number) == signal.SIG_DFL]
    _paths.append(path)
    try:
        for number in caught:
            signal.signal(number, _remove_and_die)
        yield
    finally:
        remove(path)
        _paths.remove(path)
        for number in caught:
            signal.signal(number, signal.SIG_DFL)


def remove_leftovers() -> None:
    """Remove every temporary path, in a process that is about to end without unwinding."""
    for path in _paths:
        remove(path)


def _remove_and_die(number: int, _: object) -> None:
    try:
        remove_leftovers()
    finally:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)


def remove(path: Path) -> None:
    if path.is_dir():
        import shutil

        shutil.rmtree(path, ignore_errors=True)
    elif path.exists():
        path.unlink()

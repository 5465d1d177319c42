"""Standard output and error that outlast their reader, so that `| head` cannot cut a command short in mid-file."""

import io
from collections.abc import Callable
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _Pipe(io.FileIO):
    def __init__(self, descriptor: int, on_closed: Callable[[], None]) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._on_closed = on_closed

    def write(self, data: "ReadableBuffer") -> int:
        try:
            return super().write(data)
        except ConnectionError:
            self._on_closed()
            return memoryview(data).nbytes


def outlasting(stream: TextIO, on_closed: Callable[[], None] = lambda: None) -> TextIO:
    """Return a stream to the same file that calls `on_closed`, and drops its text, once the reader has gone.

    Each command flushes, so even under PYTHONUNBUFFERED a pipe gets no system call for each line of an answer.
    """
    if stream.isatty():
        stream.reconfigure(errors="backslashreplace")  # type: ignore[attr-defined]
        return stream
    stream.flush()
    buffer = io.BufferedWriter(_Pipe(stream.fileno(), on_closed))
    return io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", line_buffering=stream.fileno() == 2)

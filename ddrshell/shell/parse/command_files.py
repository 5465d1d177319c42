"""Reads commands from a file or a pipe."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ddrshell.plumbing.errors import ShellError
from ddrshell.shell.parse.words import MAX_LINE

MAX_FILE = 16 << 20


def stream_commands(stream: BinaryIO, name: str) -> Iterator[str]:
    text = io.TextIOWrapper(stream, encoding="utf-8-sig")
    try:
        while line := text.readline(MAX_LINE + 2):
            if "\0" in line:
                raise ShellError(f"{name} is not UTF-8 text (it has NUL bytes); save it as UTF-8")
            if len(line.rstrip("\n")) > MAX_LINE:
                raise ShellError(f"{name} has a line of more than {MAX_LINE:,} characters")
            yield line
    except UnicodeDecodeError as error:
        bad = error.object[error.start : error.start + 2].hex(" ")
        raise ShellError(f"{name} is not UTF-8 text (it has the bytes {bad}); save it as UTF-8") from error


def file_commands(path: Path) -> list[str]:
    """Return the lines of a command file. All are read first, so that a bad file runs nothing."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE + 1)
    except OSError as error:
        raise ShellError(f"cannot read the command file {path}: {error.strerror}") from error
    if len(content) > MAX_FILE:
        raise ShellError(f"the command file {path} is larger than {MAX_FILE >> 20} MiB")
    return list(stream_commands(io.BytesIO(content), f"the command file {path}"))

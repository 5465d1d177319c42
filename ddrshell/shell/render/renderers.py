"""Records as text or as JSON Lines. Nothing else in the product prints a result."""

import codecs
import json
import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from typing import Any, BinaryIO, TextIO, cast

from ddrshell.api.records import HEADING, Pointer, Record
from ddrshell.javalib.values import Pairs
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.problems import Problem
from ddrshell.plumbing.text import printable
from ddrshell.shell.render.alignment import Table, cell_text
from ddrshell.shell.render.folding import columns_of, folded

LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def warn(message: str, label: str = "warning") -> None:
    line = "\n".join(folded(f"{label}: {printable(message)}", columns_of(sys.stderr)))
    if wants_colour(sys.stderr):
        from ddrshell.shell.render.colours import coloured

        line = coloured(line)
    print(line, file=sys.stderr, flush=True)


def problem_text(problem: Problem) -> str:
    message, address = problem
    return message if address is None or hex(address) in message else f"{message} (at {address:#x})"


def plain_lines(found: Record) -> Sequence[str]:
    """A record's text before alignment and colour."""
    return ["  ".join(map(cell_text, found.cells.values()))] if found.cells else found.lines


def json_form(value: object) -> Any:
    if isinstance(value, Pointer | JavaObject):
        return hex(value.address)
    if isinstance(value, JavaThread | JavaClass):
        return value.name
    if isinstance(value, Pairs):
        return hex(value.source.address)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"a record cannot hold a {type(value).__name__}")


def _valid_unicode(line: str) -> str:
    """A Java string may hold half of a surrogate pair, at which strict readers of JSON stop."""
    text = json.dumps(json.loads(line), ensure_ascii=False)
    lost = [f"{ord(half):x}" for half in LONE_SURROGATE.findall(text)]
    return json.dumps(json.loads(LONE_SURROGATE.sub("\ufffd", text)) | {"lone_surrogates": lost}) if lost else line


class Renderer(ABC):
    max_problems: int  # for one command; the rest are counted

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.reader_left = False  # The pipe was closed, or the pager was stopped.

    @abstractmethod
    def show(self, found: Record, command: int | None) -> None: ...

    @abstractmethod
    def error(self, message: str, command: int | None) -> None: ...

    @abstractmethod
    def problem(self, problem: Problem, command: int) -> None: ...

    @abstractmethod
    def aside(self, found: Record, command: int) -> None:
        """A caveat from within a pipeline, which must not become a part of its result."""

    @abstractmethod
    def echo(self, line: str) -> None: ...

    def flush(self) -> None:
        self.stream.flush()

    def redirected(self, file: BinaryIO) -> "Renderer":
        return type(self)(cast(TextIO, codecs.getwriter("utf-8")(file)))


class JsonRenderer(Renderer):
    max_problems = 10_000

    def __init__(self, stream: TextIO, keep_surrogates: bool = False) -> None:
        super().__init__(stream)
        self._encode = json.JSONEncoder(default=json_form).encode
        self._keep_surrogates = keep_surrogates

    def show(self, found: Record, command: int | None) -> None:
        if found.kind != HEADING:
            envelope = {"kind": found.kind, "command": command}
            line = self._encode(envelope | found.fields | envelope)
            self.stream.write((line if self._keep_surrogates or "\\ud" not in line else _valid_unicode(line)) + "\n")

    def error(self, message: str, command: int | None) -> None:
        self.show(Record("error", {"message": message}), command)
        self.flush()
        if self.reader_left:
            warn(message, "error")

    def problem(self, problem: Problem, command: int) -> None:
        address = None if problem.address is None else Pointer(problem.address)
        self.show(Record("problem", {"message": problem.message, "address": address}), command)

    def aside(self, found: Record, command: int) -> None:
        self.show(found, command)
        self.flush()

    def echo(self, line: str) -> None:
        """Each record has its command's number instead."""


class TextRenderer(Renderer):
    max_problems = 40

    def __init__(self, stream: TextIO) -> None:
        super().__init__(stream)
        self._colour = wants_colour(stream)
        self._on_terminal = stream.isatty()
        self._table = Table(bars=self._on_terminal)
        self._echoed = False
        self.before_line: Callable[[str], bool] | None = None  # the pager's; False stops the output

    def show(self, found: Record, command: int | None) -> None:
        if found.cells:
            self._write(self._table.add(found.cells))
        else:
            if self._table.is_begun:
                self._write(self._table.finish())
            self._write(map(printable, found.lines), found.language)
            if found.is_caveat and self.stream is sys.stdout and not self._on_terminal and sys.stderr.isatty():
                self.aside(found, command)  # The system shell's own grep would swallow it.

    def aside(self, found: Record, command: int | None) -> None:
        self.stream.flush()
        warn(found.fields["message"], "note")

    def error(self, message: str, command: int | None) -> None:
        self.flush()
        warn(message, "error")

    def problem(self, problem: Problem, command: int) -> None:
        self.stream.flush()
        warn(problem_text(problem), "problem")

    def echo(self, line: str) -> None:
        self._write(([""] if self._echoed else []) + [f"> {printable(line)}"])
        self._echoed = True

    def flush(self) -> None:
        self._write(self._table.finish())
        super().flush()

    def _write(self, lines: Iterable[str], language: str | None = None) -> None:
        if not self._on_terminal:
            self.stream.write("\n".join([*lines, ""]))
            return
        for line in lines:
            self._write_to_terminal(line, language)

    def _write_to_terminal(self, line: str, language: str | None) -> None:
        parts = [line] if language else folded(line, columns_of(self.stream), self._table.last_column)
        shown = parts
        if self._colour:
            from ddrshell.shell.render.colours import coloured

            shown = coloured("\n".join(parts), language).split("\n")
        for part, text in zip_longest(parts, shown, fillvalue=""):
            if self.before_line and not self.reader_left:
                self.reader_left = not self.before_line(part)
            if self.reader_left:
                return
            self.stream.write(text + "\n")

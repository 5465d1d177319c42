"""Records as text or as JSON Lines. Nothing else in the product prints a result."""

import codecs
import json
import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, BinaryIO, TextIO, cast

from ddrshell.api.records import HEADING, Fields, Pointer, Record, record
from ddrshell.javalib.values import Pairs
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Advice
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.problems import Problem
from ddrshell.plumbing.text import printable
from ddrshell.shell.render.alignment import TextTable, cell_text
from ddrshell.shell.render.folding import columns_of, fitted, folded

LONE_SURROGATE = re.compile("[\ud800-\udfff]")
# These kinds of record show the program's or the user's text without quotes, where a shorter name would be a false one.
VERBATIM = {
    *("sql_row", "property", "flag", "value", "text", "string", "duplicate", "match", "memory", "event", "request"),
    *("thread", "coreinfo", "cause", "module", "mapping", "descriptor", "case_dump", "user_note", "help", "alias"),
}


class ErrorFields(Fields, kind="error"):
    message: str


class ProblemFields(Fields, kind="problem"):
    message: str
    address: Pointer | None


def wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def warn(message: str, label: str = "warning") -> None:
    line = "\n".join(folded(f"{label}: {printable(message)}", columns_of(sys.stderr)))
    if wants_colour(sys.stderr):
        from ddrshell.shell.render.colours import coloured

        line = coloured(line)
    print(line, file=sys.stderr, flush=True)


def error_record(message: str) -> Record:
    return record(ErrorFields(message=message), f"error: {message}")


def problem_record(problem: Problem) -> Record:
    address = None if problem.address is None else Pointer(problem.address)
    return record(ProblemFields(message=problem.message, address=address), f"problem: {_problem_text(problem)}")


def _problem_text(problem: Problem) -> str:
    message, address = problem
    return message if address is None or hex(address) in message else f"{message} (at {address:#x})"


def plain_lines(record: Record) -> Sequence[str]:
    """Return a record's text before alignment and colour."""
    return ["  ".join(map(cell_text, record.cells.values()))] if record.cells else record.lines


def json_form(value: object) -> Any:
    """Return what JSON has for a field that is no JSON value: an address, a name or a path."""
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
    """Replace each half of a surrogate pair in a line of JSON, and list them. Strict readers stop at one."""
    text = json.dumps(json.loads(line), ensure_ascii=False)
    lost = [f"{ord(half):x}" for half in LONE_SURROGATE.findall(text)]
    return json.dumps(json.loads(LONE_SURROGATE.sub("\ufffd", text)) | {"lone_surrogates": lost}) if lost else line


class Renderer(ABC):
    max_problems: int  # for one command; the rest are counted

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.reader_left = False  # The pipe was closed, or the pager was stopped.

    @abstractmethod
    def show(self, record: Record, command: int | None) -> None: ...

    @abstractmethod
    def error(self, message: str, command: int | None) -> None: ...

    @abstractmethod
    def problem(self, problem: Problem, command: int) -> None: ...

    @abstractmethod
    def aside(self, record: Record, command: int) -> None:
        """Show a caveat from within a pipeline, apart from the pipeline's result."""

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

    def show(self, record: Record, command: int | None) -> None:
        if record.kind != HEADING:
            envelope = {"kind": record.kind, "command": command}
            line = self._encode(envelope | record.fields | envelope)
            self.stream.write((line if self._keep_surrogates or "\\ud" not in line else _valid_unicode(line)) + "\n")

    def error(self, message: str, command: int | None) -> None:
        self.show(error_record(message), command)
        self.flush()
        if self.reader_left:
            warn(message, "error")

    def problem(self, problem: Problem, command: int) -> None:
        self.show(problem_record(problem), command)

    def aside(self, record: Record, command: int) -> None:
        self.show(record, command)
        self.flush()

    def echo(self, line: str) -> None:
        """Show nothing, as each record has its command's number."""


class TextRenderer(Renderer):
    max_problems = 40

    def __init__(self, stream: TextIO) -> None:
        super().__init__(stream)
        self._colour = wants_colour(stream)
        self._on_terminal = stream.isatty()
        self._table = TextTable()
        self._advice = Advice()
        self._echoed = False
        self.before_line: Callable[[str], bool] | None = None  # the pager's; False stops the output

    def show(self, record: Record, command: int | None) -> None:
        columns, shortens = columns_of(self.stream) if self._on_terminal else 0, record.kind not in VERBATIM
        if record.cells:
            self._write(self._table.add(record.cells, columns, shortens))
        else:
            if self._table.titles:
                self._write(self._table.finish())
            lines = list(map(printable, map(self._advice.once, record.lines) if record.is_caveat else record.lines))
            self._write(fitted(lines, columns, shortens) if columns and not record.language else lines, record.language)
            if record.is_caveat and self.stream is sys.stdout and not self._on_terminal and sys.stderr.isatty():
                self.aside(record, command)  # The system shell's own grep would swallow it.

    def aside(self, record: Record, command: int | None) -> None:
        self.stream.flush()
        warn(record.fields["message"], "note")

    def error(self, message: str, command: int | None) -> None:
        self.flush()
        warn(message, "error")

    def problem(self, problem: Problem, command: int) -> None:
        self.stream.flush()
        warn(_problem_text(problem), "problem")

    def echo(self, line: str) -> None:
        if self._echoed:
            self._write([""])
        self._write([f"> {printable(line)}"])
        self._echoed = True

    def flush(self) -> None:
        self._write(self._table.finish())
        self._advice = Advice()  # The command has ended.
        super().flush()

    def _write(self, lines: Iterable[str], language: str | None = None) -> None:
        if not self._on_terminal:
            self.stream.write("\n".join([*lines, ""]))
            return
        for line in lines:
            if self.before_line and not self.reader_left:
                self.reader_left = not self.before_line(line)
            if self.reader_left:
                continue  # A table is left clean only once all its lines are taken.
            if self._colour:
                from ddrshell.shell.render.colours import coloured

                line = coloured(line, language)
            self.stream.write(line + "\n")

"""A renderer that also keeps a copy of the output, errors and problems included, in a file."""

from typing import BinaryIO

from ddrshell.api.records import Record
from ddrshell.plumbing.problems import Problem
from ddrshell.shell.render.renderers import Renderer, error_record, problem_record


class Copying(Renderer):
    def __init__(self, shown: Renderer, file: BinaryIO) -> None:
        super().__init__(shown.stream)
        self.max_problems = shown.max_problems
        self._shown, self._copy = shown, shown.redirected(file)

    def show(self, record: Record, command: int | None) -> None:
        self._copy.show(record, command)
        self._shown.show(record, command)

    def error(self, message: str, command: int | None) -> None:
        self._shown.error(message, command)
        self._copy.show(error_record(message), command)
        self._copy.flush()

    def problem(self, problem: Problem, command: int) -> None:
        self._shown.problem(problem, command)
        self._copy.show(problem_record(problem), command)

    def aside(self, record: Record, command: int) -> None:
        self._copy.show(record, command)
        self._shown.aside(record, command)

    def echo(self, line: str) -> None:
        self._copy.echo(line)
        self._shown.echo(line)

    def flush(self) -> None:
        self._copy.flush()
        self._shown.flush()

    def redirected(self, file: BinaryIO) -> Renderer:
        return self._shown.redirected(file)

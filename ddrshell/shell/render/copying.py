"""A renderer that also keeps a copy of the output, errors and problems included, in a file."""

from typing import BinaryIO

from ddrshell.api.records import Fields, Pointer, Record, record
from ddrshell.plumbing.problems import Problem
from ddrshell.shell.render.renderers import Renderer, problem_text


class ErrorFields(Fields, kind="error"):
    message: str


class ProblemFields(Fields, kind="problem"):
    message: str
    address: Pointer | None


class Copying(Renderer):
    def __init__(self, shown: Renderer, file: BinaryIO) -> None:
        super().__init__(shown.stream)
        self.max_problems = shown.max_problems
        self._shown, self._copy = shown, shown.redirected(file)

    def show(self, found: Record, command: int | None) -> None:
        self._copy.show(found, command)
        self._shown.show(found, command)

    def error(self, message: str, command: int | None) -> None:
        self._shown.error(message, command)
        self._copy.show(record(ErrorFields(message=message), f"error: {message}"), command)
        self._copy.flush()

    def problem(self, problem: Problem, command: int) -> None:
        self._shown.problem(problem, command)
        address = None if problem.address is None else Pointer(problem.address)
        line = f"problem: {problem_text(problem)}"
        self._copy.show(record(ProblemFields(message=problem.message, address=address), line), command)

    def aside(self, found: Record, command: int) -> None:
        self._copy.show(found, command)
        self._shown.aside(found, command)

    def echo(self, line: str) -> None:
        self._copy.echo(line)
        self._shown.echo(line)

    def flush(self) -> None:
        self._copy.flush()
        self._shown.flush()

    def redirected(self, file: BinaryIO) -> Renderer:
        return self._shown.redirected(file)

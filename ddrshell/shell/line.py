"""The problems and caveats of one command line, which bypass its pipeline."""

from collections.abc import Generator, Iterator
from typing import NamedTuple

from ddrshell.api.records import Record
from ddrshell.api.session import Session
from ddrshell.plumbing.problems import Problem, Problems
from ddrshell.plumbing.scope import Scope
from ddrshell.shell.render.renderers import Renderer


class Line:
    def __init__(self, number: int, renderer: Renderer) -> None:
        self.number = number
        self.problems: list[Problem] = []  # not yet shown
        self.withholds_data = False
        self._renderer = renderer
        self._seen: set[Problem] = set()
        self._caveats: dict[str, Record] = {}  # A command after a pipe gives its own once for each record.

    @property
    def partial(self) -> bool:
        return bool(self.problems or self._seen)

    def within(
        self, scope: Scope, problems: Problems, records: Iterator[Record], piped: bool
    ) -> Generator[Record, None, None]:
        """Yield one command's records, and collect its problems. Stages take turns, so each step sets its scope."""
        while True:
            outer, problems.scope = problems.scope, scope
            try:
                record = next(records, None)
            finally:
                problems.scope = outer
                self.withholds_data |= scope.withholds_data
                if problems.pending:
                    scope.met_problem = True
                    self.problems += problems.drain()
            if record is None:
                return
            if record.is_caveat and piped:
                self._caveats[record.fields["message"]] = record
            else:
                yield record

    def show_problems(self) -> None:
        for problem in self.problems:
            if problem not in self._seen and len(self._seen) < self._renderer.max_problems:
                self._renderer.problem(problem, self.number)
            self._seen.add(problem)
        self.problems.clear()

    def finish(self) -> None:
        try:
            self._renderer.flush()
        finally:  # Even if the disk is full.
            self.show_problems()
            if (unshown := len(self._seen) - self._renderer.max_problems) > 0:
                self._renderer.problem(Problem(f"{unshown:,} more problems are not shown", None), self.number)
            for caveat in self._caveats.values():
                self._renderer.aside(caveat, self.number)


class Piped(NamedTuple):
    """The input of a filter."""

    records: Iterator[Record]
    line: Line
    session: Session

"""Runs one line at a time, wherever it came from."""

import errno
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ddrshell.api.records import Record
from ddrshell.api.session import Session
from ddrshell.errors import ShellError
from ddrshell.model.threads import JavaThread, RunningThreads
from ddrshell.outputs import appended_file, new_file
from ddrshell.scope import Scope
from ddrshell.shell.builtins import Quit
from ddrshell.shell.filters import COMMANDS as FILTERS
from ddrshell.shell.jdmpview.aliases import rewritten
from ddrshell.shell.line import Line, Piped
from ddrshell.shell.parse.arguments import Arguments
from ddrshell.shell.parse.command_names import resolve, taken_words
from ddrshell.shell.parse.words import Pipeline, is_blank, split_line
from ddrshell.shell.piping import piped_address, piped_argument
from ddrshell.shell.registry import Registry
from ddrshell.shell.render.renderers import Renderer, TextRenderer, warn
from ddrshell.shell.render.user_marks import remarked

__all__ = ["Dispatcher", "Quit"]

FAILED, PARTIAL = 1, 4
MAX_SOURCE_DEPTH = 16


class SourceTooDeep(ShellError):
    """Unwinds every open command file: one that sources itself twice would otherwise run for ever."""


class Dispatcher:
    def __init__(self, registry: Registry, renderer: Renderer, echo: bool = False) -> None:
        self.registry = registry
        self.renderer = renderer
        self.session = Session()
        self.status = 0
        self._echo = echo
        self._commands_run = 0
        self._source_depth = 0
        self._redirections = 0  # The commands of a sourced file inherit them.

    def open(self, path: Path | None, pid: int | None = None) -> None:
        self.session = Session(path, self.session.sources, pid)
        for problem in self.session.problems.drain():
            warn(problem.message)

    def run_all(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.run(line)

    def source(self, lines: Iterable[str]) -> None:
        if self._source_depth >= MAX_SOURCE_DEPTH:
            raise SourceTooDeep(f"command files are nested more than {MAX_SOURCE_DEPTH} deep")
        self._source_depth += 1
        try:
            self.run_all(lines)
        finally:
            self._source_depth -= 1

    def run(self, line: str) -> None:
        """A failure is reported, and ends only this line."""
        if is_blank(line):
            return
        line = line.strip()
        self._commands_run += 1
        number = self._commands_run
        if self._echo:
            self.renderer.echo(line)
        try:
            self._run_pipeline(split_line(line, FILTERS), number)
        except BrokenPipeError:
            raise
        except (Exception, SystemExit) as error:
            if isinstance(error, SourceTooDeep) and self._source_depth:
                raise
            self._fail(error, number)

    def _run_pipeline(self, pipeline: Pipeline, number: int) -> None:
        stages = [stage for words in pipeline.stages for stage in rewritten(words, self.registry.words())]
        first, *rest = (self._arguments(words, position) for position, words in enumerate(stages))
        self.session.command_words = taken_words(self.registry)
        self.session.extensions = self.registry.extensions
        self.session.problems.drain()  # Completion may have left some.
        reads_dump = first.command.role == "plugin"
        if reads_dump:
            self.session.require_unchanged()
        with self._redirected(pipeline):
            line = Line(number, self.renderer)
            try:
                records = self._start(first, line, rest)
                for position, stage in enumerate(rest, 1):
                    records = self._follow(stage, records, line, rest[position:])
                for found in remarked(records, self.session, line) if reads_dump else records:
                    self.renderer.show(found, number)
                    line.show_problems()
                if reads_dump:
                    self.session.require_unchanged()
            finally:
                line.problems += self.session.problems.drain()
                line.finish()
                if line.partial:
                    self.status = self.status or PARTIAL

    def _arguments(self, words: list[str], position: int) -> Arguments:
        command, words = resolve(self.registry, self.session, words)
        if "--help" in words[1:] or (words[1:] == ["-h"] and not command.option("-h")):
            return Arguments(self.registry.require("help"), [command.name])
        if command.role == "filter" and position == 0:
            raise ShellError(f"{command.name} works on the output of a command: put it after |")
        if command.role == "builtin" and position > 0:
            raise ShellError(f"nothing can be piped into {command.name}")
        return Arguments(command, words[1:], piped=position > 0 and command.role == "plugin")

    def _start(
        self, stage: Arguments, line: Line, following: Sequence[Arguments], piped: str | None = None
    ) -> Iterator[Record]:
        diverted = bool(following or self._redirections)
        text_is_used = all(later.command.role == "filter" for later in following)
        only_text = not diverted and isinstance(self.renderer, TextRenderer)
        scope = Scope(every_record=diverted, every_line=diverted and text_is_used, only_text=only_text)

        def records() -> Iterator[Record]:
            receiver = self if stage.command.role == "builtin" else self.session
            yield from stage.command.function(receiver, **stage.values(self.session, piped))

        return line.within(scope, self.session.problems, records(), piped=bool(following) or piped is not None)

    def _follow(
        self, stage: Arguments, records: Iterator[Record], line: Line, following: Sequence[Arguments]
    ) -> Iterator[Record]:
        if stage.command.role == "filter":
            yield from stage.command.function(Piped(records, line, self.session), **stage.values(self.session))
            return
        wanted = stage.command.positionals[0].type
        kinds, previous = set(), None
        for found in records:
            address = piped_address(found, wanted)
            if address is not None:
                if (
                    wanted in (JavaThread, RunningThreads) and address == previous
                ):  # Each lock or frame names its thread.
                    continue
                previous = address
                try:
                    yield from self._start(stage, line, following, piped_argument(found, wanted, address))
                except ShellError as error:
                    self._fail(error, line.number)
            elif found.is_result:
                kinds.add(found.kind)
        if kinds and previous is None:
            raise ShellError(f"the {', '.join(sorted(kinds))} records have no address to give to {stage.command.name}")

    @contextmanager
    def _redirected(self, pipeline: Pipeline) -> Iterator[None]:
        if pipeline.target is None:
            yield
            return
        path, outer = Path(os.path.expanduser(pipeline.target)), self.renderer
        keep = self.session.own_files
        with appended_file(path, keep) if pipeline.append else new_file(path, keep, overwrite=True) as file:
            self.renderer = outer.redirected(file)
            self._redirections += 1
            try:
                yield
            finally:
                self.renderer = outer
                self._redirections -= 1

    def _fail(self, error: BaseException, number: int) -> None:
        self.status = FAILED
        if isinstance(error, ShellError):
            message = str(error)
        elif isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
            from ddrshell.memory_limits import out_of_memory

            message = out_of_memory()
        elif isinstance(error, OSError):
            message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
        elif os.environ.get("DDRSHELL_DEBUG"):
            raise error
        else:
            message = f"internal error: {type(error).__name__}: {error} (DDRSHELL_DEBUG=1 shows where)"
        self.renderer.error(message, number)

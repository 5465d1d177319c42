"""Runs one line at a time, wherever it came from."""

import errno
import gc
import os
import weakref
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from ddrshell.analysis.expressions.values import Gathered
from ddrshell.api.records import Record
from ddrshell.api.session import Session
from ddrshell.model.threads import JavaThread, RunningThreads
from ddrshell.outputs import text_file
from ddrshell.plumbing.errors import ShellError, with_notes
from ddrshell.plumbing.progress import notice
from ddrshell.plumbing.scope import Scope
from ddrshell.plumbing.text import printable
from ddrshell.shell.builtins import Quit
from ddrshell.shell.exit_statuses import FAILED, PARTIAL
from ddrshell.shell.filters import COMMANDS as FILTERS
from ddrshell.shell.jdmpview.aliases import rewritten
from ddrshell.shell.lending import answered, may_lend
from ddrshell.shell.line import Line, Piped
from ddrshell.shell.line_files import inputs_protected, must_finish, outputs_of, outputs_watched
from ddrshell.shell.loops import COMMANDS as LOOPS
from ddrshell.shell.loops import Elements, Loop
from ddrshell.shell.parse.arguments import Arguments
from ddrshell.shell.parse.command_names import resolve, taken_words
from ddrshell.shell.parse.conversions import expanded_path
from ddrshell.shell.parse.words import Pipeline, is_blank, split_line
from ddrshell.shell.piping import gathered_arguments, piped_address, piped_argument
from ddrshell.shell.registry import Registry
from ddrshell.shell.render.renderers import Renderer, TextRenderer, warn
from ddrshell.shell.render.user_marks import with_user_marks
from ddrshell.target.sources import NO_SAMPLING, Sampling

MAX_SOURCE_DEPTH = 16
Records = Generator[Record, None, None]


class SourceTooDeep(ShellError):
    """Unwinds every open command file: one that sources itself twice would otherwise run for ever."""


class Dispatcher:
    def __init__(self, registry: Registry, renderer: Renderer, echo: bool = False) -> None:
        self.registry = registry
        self.renderer = renderer
        self.session = Session()
        self.status = 0
        self.skipped = 0  # lines that were not run, as nobody would have read their answer
        self.elements = Elements()
        self._echo = echo
        self._commands_run = 0
        self._source_depth = 0
        self._redirections = 0  # The commands of a sourced file inherit them.

    def open(
        self, path: Path | None, pid: int | None = None, snapshot: int | None = None, sampling: Sampling = NO_SAMPLING
    ) -> None:
        self.session = Session(path, self.session.sources, pid, snapshot, sampling)
        for problem in self.session.problems.drain():
            warn(problem.message)
        if path and (count := len(self.session.case_files.files)) > 1:
            file = self.session.case_file
            notice(printable(f"opened {file.name} ({file.kind.name}), one of {count:,} dumps; '!case' lists them"))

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
            self.elements.is_open = False

    def run(self, line: str) -> None:
        """Run one line. A failure is reported, and ends only this line."""
        if self.elements.takes(line) or is_blank(line):
            return
        line = line.strip()
        self._commands_run += 1
        number = self._commands_run
        if self._echo:
            self.renderer.echo(line)
        try:
            self._run_line(split_line(line, FILTERS), number)
        except (Exception, SystemExit) as error:
            if isinstance(error, SourceTooDeep) and self._source_depth:
                raise
            self._fail(error, number)

    def _run_line(self, pipeline: Pipeline, number: int) -> None:
        target = None if pipeline.target is None else expanded_path(pipeline.target)
        with outputs_watched([target] if target else [], pipeline.append):
            stages = self._parse(pipeline.stages)
            if self.renderer.reader_left and not target and not any(map(must_finish, stages)):
                self.skipped += 1
                return
            outputs = [path for stage in stages for path in outputs_of(stage)]
            with inputs_protected(stages), outputs_watched(outputs), self._redirected(target, pipeline.append):
                self._run_pipeline(stages, number)
        if self.renderer.reader_left:
            for path in outputs:
                notice(printable(f"wrote {path}"), only_on_terminal=True)

    def _run_pipeline(self, stages: Sequence[Arguments], number: int) -> None:
        self.session.command_words = taken_words(self.registry)
        self.session.extensions = self.registry.extensions
        self.session.problems.drain()  # Completion may have left some.
        reads_dump = stages[0].command.role == "plugin" or stages[0].command.name == "do"
        if reads_dump:
            self.session.require_unchanged()
        line, renderer, session_before = Line(number, self.renderer), self.renderer, weakref.ref(self.session)
        try:
            with self._connected(stages, line) as records:
                shown = with_user_marks(records, self.session, line) if reads_dump else records
                for record in shown:
                    renderer.show(record, number)
                    line.show_problems()
                    if renderer.reader_left:
                        break
            if reads_dump:
                self.session.require_unchanged()
        finally:
            if session_before() is not self.session:
                gc.collect()  # Until then the previous dump keeps its files in the cache, or its snapshot.
            line.problems += self.session.problems.drain()
            line.finish()
            if line.partial:
                self.status = self.status or PARTIAL

    @contextmanager
    def _connected(self, stages: Sequence[Arguments], line: Line, after: Sequence[Arguments] = ()) -> Iterator[Records]:
        """Start every stage, and yield the last one's records. A stage that writes a file then runs to its end.

        `after` has the stages that the caller passes those records on to.
        """
        with ExitStack() as stack:
            whole = [*stages, *after]
            running = [stack.enter_context(closing(self._start(stages[0], line, whole[1:])))]
            for position, stage in enumerate(stages[1:], 2):
                running.append(stack.enter_context(closing(self._follow(stage, running[-1], line, whole[position:]))))
            yield running[-1]
            for stage, records in reversed(list(zip(stages, running, strict=True))):
                if must_finish(stage):
                    for _ in records:
                        line.show_problems()

    def _repeated(self, line: Line, following: Sequence[Arguments], words: list[str]) -> Records:
        """Yield the records of one command of a `do`. A failure is reported, and ends only that command."""
        try:
            stages = self._parse([words])
            outputs = [path for stage in stages for path in outputs_of(stage)]
            with (
                inputs_protected(stages),
                outputs_watched(outputs),
                self._connected(stages, line, following) as records,
            ):
                yield from records
        except SourceTooDeep:
            raise
        except ShellError as error:
            self._fail(error, line.number)

    def _parse(self, typed: Iterable[list[str]]) -> list[Arguments]:
        parts = [part for words in typed for part in rewritten(words, self.registry.words())]
        return [self._parse_stage(words, position) for position, words in enumerate(parts)]

    def _parse_stage(self, words: list[str], position: int) -> Arguments:
        command, words = resolve(self.registry, self.session, words)
        if command.name == "do":  # Any options are those of the command that it runs.
            words = ["do", "-h"] if words[1:] in (["help"], ["--help"], ["-h"]) else ["do", "--", *words[1:]]
        own = words[1:2] if command.name == "do" else words[1:]
        if "--help" in own or (own == ["-h"] and not command.option("-h")):
            return Arguments(self.registry.require("help"), [command.name])
        if command.role == "filter" and position == 0:
            raise ShellError(f"{command.name} works on the output of a command: put it after |")
        if command.role == "builtin" and position > 0 and command.name != "foreach":
            raise ShellError(f"nothing can be piped into {command.name}")
        return Arguments(command, words[1:], piped=position > 0 and command.role == "plugin")

    def _start(
        self, stage: Arguments, line: Line, following: Sequence[Arguments], piped: Sequence[str] | None = None
    ) -> Records:
        """Return the records of one run of a command. `piped` is the argument that the stage before gave."""
        diverted = bool(following or self._redirections)
        text_is_used = all(later.command.role == "filter" for later in following)
        only_text = not diverted and isinstance(self.renderer, TextRenderer)
        scope = Scope(every_record=diverted, every_line=diverted and text_is_used, only_text=only_text)

        def run(session: Session) -> Iterator[Record]:
            yield from stage.command.function(session, **stage.values(session, piped))

        def records() -> Iterator[Record]:
            # An address that goes through a pipe to another command has to be the open dump's.
            if self.session.has_case and piped is None and text_is_used and may_lend(stage):
                yield from answered(self.session, stage.command.name, run)
            elif stage.command.name in LOOPS:
                loop = Loop(self.elements, partial(self._repeated, line, following))
                yield from stage.command.function(loop, **stage.values(self.session))
            else:
                receiver = self if stage.command.role == "builtin" else self.session
                yield from stage.command.function(receiver, **stage.values(self.session, piped))

        return line.within(scope, self.session.problems, records(), piped=bool(following) or piped is not None)

    def _follow(
        self, stage: Arguments, records: Iterator[Record], line: Line, following: Sequence[Arguments]
    ) -> Records:
        """Yield the records of a stage after `|`: a filter runs once, and most commands once for each record."""
        if stage.command.role == "filter":
            yield from stage.command.function(Piped(records, line, self.session), **stage.values(self.session))
            return
        if stage.command.name == "foreach":
            loop = Loop(self.elements, partial(self._repeated, line, following), records)
            yield from stage.command.function(loop, **stage.values(self.session))
            return
        wanted = stage.command.piped_into.type if stage.command.piped_into else None
        if wanted is Gathered:
            yield from self._start(stage, line, following, gathered_arguments(records, stage.command.name))
            return
        kinds, previous, was_inlined = set(), None, False
        for record in records:
            address = piped_address(record, wanted)
            if address is None:
                if record.is_result:
                    kinds.add(record.kind)
                continue
            # Each frame repeats its thread, and the caller of an inlined frame repeats its pc.
            is_repeat = address == previous and (was_inlined or wanted in (JavaThread, RunningThreads))
            previous, was_inlined = address, record.fields.get("frame_kind") == "inlined"
            if not is_repeat:
                try:
                    yield from self._start(stage, line, following, [piped_argument(record, wanted, address)])
                except ShellError as error:
                    self._fail(error, line.number)
        if kinds and previous is None:
            raise ShellError(f"the {', '.join(sorted(kinds))} records have no address to give to {stage.command.name}")
        if previous is None and outputs_of(stage):
            raise ShellError(f"no record reached {stage.command.name}")

    @contextmanager
    def _redirected(self, path: Path | None, append: bool) -> Iterator[None]:
        if path is None:
            yield
            return
        outer, has_quit = self.renderer, False
        with text_file(path, append) as file:
            self.renderer = outer.redirected(file)
            self._redirections += 1
            try:
                yield
            except Quit:  # A command file may end so, and its output is whole.
                has_quit = True
            finally:
                self.renderer = outer
                self._redirections -= 1
        if has_quit:
            raise Quit

    def _fail(self, error: BaseException, number: int) -> None:
        self.status = FAILED
        if isinstance(error, ShellError):
            message = str(error)
        elif isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
            from ddrshell.plumbing.memory_limits import out_of_memory

            message = out_of_memory()
        elif isinstance(error, OSError):
            message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
        elif os.environ.get("DDRSHELL_DEBUG"):
            raise error
        else:
            message = f"internal error: {type(error).__name__}: {error} (DDRSHELL_DEBUG=1 shows where)"
        self.renderer.error(with_notes(message, error), number)

"""One run of the program: opens the dump, and feeds the dispatcher from whichever input was chosen."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ddrshell.outputs import protected, role_of, text_file
from ddrshell.plumbing.errors import CannotOpen, ShellError
from ddrshell.shell.builtins import Quit
from ddrshell.shell.bus_errors import bus_errors_reported
from ddrshell.shell.dispatcher import Dispatcher
from ddrshell.shell.exit_statuses import CANNOT_OPEN, FAILED, WRONG_USAGE
from ddrshell.shell.parse.command_files import file_commands, stream_commands
from ddrshell.shell.registry import Registry
from ddrshell.shell.render.copying import Copying
from ddrshell.shell.render.pipes import outlasting
from ddrshell.shell.render.renderers import JsonRenderer, Renderer, TextRenderer, warn
from ddrshell.target.cache.cleaning import sweep
from ddrshell.target.sources import NO_SAMPLING, Sampling, Sources

RUNNING_FILE = "a command file that is running"
MAX_SKIPPED = 20_000  # commands that are read from a pipe after the output was closed


def run(options: Namespace) -> int:
    files = ExitStack()
    try:
        return _run(options, files)
    finally:
        with suppress(OSError):  # Each command flushes, so a write that fails has been reported.
            files.close()


def _run(options: Namespace, files: ExitStack) -> int:
    def on_closed() -> None:
        shown.reader_left = True

    sys.stdout, sys.stderr = outlasting(sys.stdout, on_closed), outlasting(sys.stderr)
    shown: Renderer = (JsonRenderer if options.json else TextRenderer)(sys.stdout)
    renderer = shown
    files.enter_context(bus_errors_reported(partial(shown.error, command=None)))
    sweep()
    try:
        registry = Registry([Path(folder) for folder in options.plugin_dir])
        commands: list[str] = []
        for kind, text in options.inputs:
            commands += text.split("\n") if kind == "command" else file_commands(Path(text))
            if kind != "command":
                files.enter_context(protected(Path(text), RUNNING_FILE))
        if not options.inputs:
            files.enter_context(protected(Path("/dev/stdin"), RUNNING_FILE))
        dispatcher = Dispatcher(registry, renderer, echo=options.echo)
        outfile = Path(options.outfile) if options.outfile else None
        if outfile and os.path.isfile(outfile) and not (options.append or options.overwrite):
            raise ShellError(f"{outfile} exists; add -append or -overwrite")
        given = options.sysroot, options.java_home, options.ddr_blob
        sysroot, java_home, ddr_blob = (Path(path) if path else None for path in given)
        dispatcher.session.sources = Sources(sysroot, java_home, ddr_blob, options.object_layout).checked()
        if options.dump is not None:
            dispatcher.open(Path(options.dump), snapshot=options.snapshot)
        elif options.pid is not None:
            sampling = Sampling(options.samples or 1, options.interval or NO_SAMPLING.interval)
            dispatcher.open(None, options.pid, sampling=sampling)
        if options.earlier:
            dispatcher.session.follow(list(map(Path, options.earlier)))
            for problem in dispatcher.session.problems.drain():
                warn(problem.message)
        if role := role_of(Path("/dev/stdout")):
            warn(f"standard output goes to {role}", "error")
            return WRONG_USAGE
        if outfile:
            file = _open_copy(outfile, options.overwrite, files)
            renderer = dispatcher.renderer = Copying(renderer, file)
    except ShellError as error:
        renderer.error(str(error), None)
        return CANNOT_OPEN if isinstance(error, CannotOpen) else WRONG_USAGE
    try:
        with suppress(Quit):
            if options.inputs:
                dispatcher.run_all(commands)
            elif sys.stdin.isatty():
                from ddrshell.shell.prompt import interact

                interact(dispatcher)
            else:
                dispatcher.run_all(_piped_commands(dispatcher))
    except ShellError as error:
        renderer.error(str(error), None)
        return WRONG_USAGE
    except OSError as error:
        copy = f" or its copy in {outfile}" if outfile else ""
        warn(f"cannot write the output{copy}: {error.strerror}")
        return FAILED
    return dispatcher.status


def _open_copy(path: Path, overwrite: bool, files: ExitStack) -> BinaryIO:
    """Open the -outfile. It is written as the run goes, so that an interrupted one leaves what it had."""
    try:
        file = files.enter_context(text_file(path, append=True))
        if overwrite and path.is_file():
            file.truncate(0)
    except OSError as error:
        raise ShellError(f"cannot write to {path}: {error.strerror}") from error
    files.enter_context(protected(path, "the -outfile"))
    return file


def _piped_commands(dispatcher: Dispatcher) -> Iterator[str]:
    """Yield the lines of standard input. They may never end, so the search for one that writes a file is bounded."""
    for line in stream_commands(sys.stdin.buffer, "standard input"):
        if dispatcher.skipped >= MAX_SKIPPED:
            warn(f"the output was closed {MAX_SKIPPED:,} commands ago, so the rest of standard input is not read")
            return
        yield line

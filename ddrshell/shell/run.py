"""One run of the program: opens the dump, and feeds the dispatcher from whichever input was chosen."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ddrshell.errors import CannotOpen, ShellError
from ddrshell.outputs import appended_file
from ddrshell.shell.bus_errors import bus_errors_reported
from ddrshell.shell.dispatcher import Dispatcher, Quit
from ddrshell.shell.parse.command_files import file_commands, stream_commands
from ddrshell.shell.registry import Registry
from ddrshell.shell.render.copying import Copying
from ddrshell.shell.render.renderers import JsonRenderer, Renderer, TextRenderer, warn
from ddrshell.target.cache.cleaning import sweep
from ddrshell.target.sources import Sources

WRONG_USAGE, CANNOT_OPEN = 2, 3


def run(options: Namespace) -> int:
    files = ExitStack()
    try:
        return _run(options, files)
    finally:
        with suppress(OSError):  # Each command flushes, so a write that fails has been reported.
            files.close()


def _run(options: Namespace, files: ExitStack) -> int:
    # Each command flushes, so even under PYTHONUNBUFFERED a pipe need not get a system call for each line.
    sys.stdout.reconfigure(errors="backslashreplace", write_through=sys.stdout.isatty())  # type: ignore[union-attr]
    renderer: Renderer = (JsonRenderer if options.json else TextRenderer)(sys.stdout)
    files.enter_context(bus_errors_reported(partial(_last_words, renderer)))
    sweep()
    try:
        registry = Registry([Path(folder) for folder in options.plugin_dir])
        commands = [line for kind, text in options.inputs for line in _commands(kind, text)]
        dispatcher = Dispatcher(registry, renderer, echo=options.echo)
        outfile = Path(options.outfile) if options.outfile else None
        if outfile and os.path.isfile(outfile) and not (options.append or options.overwrite):
            raise ShellError(f"{outfile} exists; add -append or -overwrite")
        given = options.sysroot, options.java_home, options.ddr_blob
        sysroot, java_home, ddr_blob = (Path(path) if path else None for path in given)
        dispatcher.session.sources = Sources(sysroot, java_home, ddr_blob, options.object_layout).checked()
        if options.dump is not None:
            dispatcher.open(Path(options.dump))
        elif options.pid is not None:
            dispatcher.open(None, options.pid)
        if outfile:
            file = _open_copy(outfile, dispatcher.session.own_files, options.overwrite, files)
            renderer = dispatcher.renderer = Copying(renderer, file)
    except ShellError as error:
        renderer.error(str(error), None)
        return CANNOT_OPEN if isinstance(error, CannotOpen) else WRONG_USAGE
    try:
        with suppress(Quit, BrokenPipeError):
            if options.inputs:
                dispatcher.run_all(commands)
            elif sys.stdin.isatty():
                from ddrshell.shell.prompt import interact

                interact(dispatcher)
            else:
                dispatcher.run_all(stream_commands(sys.stdin.buffer, "standard input"))
    except ShellError as error:
        renderer.error(str(error), None)
        return WRONG_USAGE
    except OSError as error:
        warn(f"cannot write the output: {error.strerror}")
        return 1
    return dispatcher.status


def _last_words(renderer: Renderer, message: str) -> None:
    renderer.error(message, None)
    sys.stdout.flush()


def _open_copy(path: Path, keep: list[Path], overwrite: bool, files: ExitStack) -> BinaryIO:
    """It is written as the run goes, so that an interrupted one leaves what it had."""
    try:
        file = files.enter_context(appended_file(path, keep))
        if overwrite and path.is_file():
            file.truncate(0)
    except OSError as error:
        raise ShellError(f"cannot write to {path}: {error.strerror}") from error
    return file


def _commands(kind: str, text: str) -> Iterable[str]:
    return text.split("\n") if kind == "command" else file_commands(Path(text))

"""One run of the program: opens the dump, and feeds the dispatcher from whichever input was chosen."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ddrshell.errors import CannotOpen, ShellError
from ddrshell.shell.dispatcher import Dispatcher, Quit
from ddrshell.shell.registry import Registry
from ddrshell.shell.render import JsonRenderer, TextRenderer, warn
from ddrshell.shell.scripts import file_commands, stream_commands

WRONG_USAGE, CANNOT_OPEN = 2, 3


def run(options: Namespace) -> int:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    renderer = (JsonRenderer if options.json else TextRenderer)(sys.stdout)
    try:
        registry = Registry([Path(folder) for folder in options.plugin_dir])
        commands = [line for kind, text in options.inputs for line in _commands(kind, text)]
        dispatcher = Dispatcher(registry, renderer, echo=options.echo)
        if options.dump is not None:
            dispatcher.open(Path(options.dump))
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


def _commands(kind: str, text: str) -> Iterable[str]:
    return text.split("\n") if kind == "command" else file_commands(Path(text))

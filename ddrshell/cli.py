"""The command line. It imports nothing heavy, so that --help is instant."""

import argparse
import os
import sys
from collections.abc import Sequence

from ddrshell import __version__

EPILOG = """\
With no -c or -f, commands come from a prompt, or from standard input if that
is not a terminal. 'help' lists the commands.

exit status:
  0  every command answered in full     3  the dump cannot be opened
  1  a command failed                   4  damage made an answer partial
  2  wrong usage
"""
INTERRUPTED = 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ddrshell",
        description="A debugger shell for OpenJ9 and HotSpot core files.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("dump", nargs="?", metavar="DUMP", help="a core file, plain or compressed")
    inputs = {"dest": "inputs", "action": "append", "default": []}
    add("-c", "--command", metavar="CMD", type=lambda text: ("command", text), help="run this command", **inputs)  # type: ignore[arg-type]
    add("-f", "--file", metavar="FILE", type=lambda text: ("file", text), help="run a command file", **inputs)  # type: ignore[arg-type]
    add("--json", action="store_true", help="write JSON Lines instead of text")
    add("--echo", action="store_true", help="show each command before its text output")
    add("--plugin-dir", metavar="DIR", action="append", default=[], help="also load commands from this folder")
    add("--version", action="version", version=f"ddrshell {__version__}")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    try:
        from ddrshell.shell.run import run

        return run(options)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED
    finally:
        try:
            sys.stdout.flush()
        except OSError:
            # The reader has gone. This keeps Python from trying again, aloud, as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

"""The command line. It imports nothing heavy, so that --help is instant."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from ddrshell.plumbing.version import __version__

EPILOG = """\
With no -c or -f, commands come from a prompt, or from standard input if that
is not a terminal. 'help' lists the commands.

exit status:
  0  every command answered in full     3  the dump cannot be opened
  1  a command failed                   4  damage made an answer partial
  2  wrong usage
"""
INTERRUPTED = 130
MAX_SAMPLES = 100  # Each adds to the snapshot.
MIN_INTERVAL = 0.1  # seconds. The kernel counts processor time in hundredths.
MAX_INTERVAL = 86_400
_modules: list[object] = []


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ddrshell",
        usage="%(prog)s [DUMP | --pid PID] [-c CMD]... [-f FILE]... [--json] [OPTION]... [WORD]...",
        description="A debugger shell for dumps of OpenJ9 and HotSpot, and for running JVMs.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("dump", nargs="?", metavar="DUMP", help="a dump of any kind, or a folder or an archive of them")
    add("words", nargs="*", metavar="WORD", help="one more command, run last; put -- before it if it has options")
    inputs = {"dest": "inputs", "action": "append", "default": []}
    add("-c", "--command", metavar="CMD", type=lambda text: ("command", text), help="run this command", **inputs)  # type: ignore[arg-type]
    add("-f", "--file", metavar="FILE", type=lambda text: ("file", text), help="run a command file", **inputs)  # type: ignore[arg-type]
    add("--pid", type=int, help="take a snapshot of this running JVM, and open that")
    add("--samples", type=int, metavar="N", help="with --pid: take N - 1 light looks before the snapshot")
    add("--interval", type=float, metavar="SECONDS", help="the time between samples; by default 2")
    add("--earlier", metavar="DUMP", action="append", default=[], help="an earlier dump of it; repeat, oldest first")
    add("--snapshot", type=int, metavar="N", help="the Nth of several thread dumps, from 1; by default the last")
    add("--json", action="store_true", help="write JSON Lines instead of text")
    add("--echo", action="store_true", help="show each command before its text output")
    add("--plugin-dir", metavar="DIR", action="append", default=[], help="also load commands from this folder")
    add("--java-home", metavar="DIR", help="a copy of the JDK that the dump came from")
    add("--sysroot", metavar="DIR", help="a copy of the file system that the dump came from")
    add("--ddr-blob", metavar="FILE", help="OpenJ9's j9ddr.dat, for a dump that has lost its own")
    add("--object-layout", metavar="H,R,A", help="for HPROF: bytes of a header, a reference, an array's header")
    add("--version", "-version", action="version", version=f"ddrshell {__version__}")
    _add_jdmpview_flags(parser)
    return parser


def _add_jdmpview_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("as in jdmpview")
    group.add_argument("-core", "-zip", action="append", default=[], metavar="DUMP", help="the dump")
    script = {"dest": "inputs", "action": "append", "metavar": "FILE", "type": lambda text: ("cmdfile", text)}
    group.add_argument("-cmdfile", help="the same as -f, with --echo", **script)  # type: ignore[arg-type]
    group.add_argument("-outfile", metavar="FILE", help="copy the output to a new file")
    existing = group.add_mutually_exclusive_group()
    existing.add_argument("-append", action="store_true", help="add to the -outfile if it exists")
    existing.add_argument("-overwrite", action="store_true", help="replace the -outfile if it exists")
    # Scripts pass these, and there is nothing for them to change. -charset would otherwise be read as `-c harset`.
    parser.add_argument("-notemp", "-legacyzip", "-verbose", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("-charset", type=str.upper, choices=["UTF-8", "UTF8"], help=argparse.SUPPRESS)


def parse_options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = build_parser()
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_intermixed_args(arguments[:end])
    plain = ([options.dump] if options.dump is not None else []) + options.words + list(arguments[end + 1 :])
    if len(options.core) > 1:
        parser.error(f"-core and -zip name one dump, not {' and '.join(options.core)}")
    if (options.append or options.overwrite) and not options.outfile:
        parser.error("-append and -overwrite need -outfile")
    if options.pid is not None and (dump := options.core or [word for word in plain[:1] if os.path.isfile(word)]):
        parser.error(f"give --pid {options.pid} or the dump {dump[0]}, not both")
    given = options.core + plain
    if options.snapshot is not None and (options.snapshot < 1 or options.pid is not None or not given):
        parser.error(f"--snapshot {options.snapshot}: it takes a number from 1, and a file or a folder of dumps")
    options.dump, words = (given[0], given[1:]) if given and options.pid is None else (None, given)
    _check_times(parser, options)
    options.echo |= any(kind == "cmdfile" for kind, _ in options.inputs)
    if words:  # jdmpview lets ALL stand for *, which a system shell would expand.
        options.inputs = [*options.inputs, ("command", " ".join("*" if word == "ALL" else word for word in words))]
    return options


def _check_times(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    if options.samples is not None and (options.pid is None or not 1 <= options.samples <= MAX_SAMPLES):
        parser.error(f"--samples {options.samples}: it takes a number from 1 to {MAX_SAMPLES}, and --pid")
    if options.interval is not None and not (options.samples and MIN_INTERVAL <= options.interval <= MAX_INTERVAL):
        parser.error(f"--interval {options.interval:g}: it takes {MIN_INTERVAL} to {MAX_INTERVAL} s, and --samples")
    if options.earlier and options.dump is None and options.pid is None:
        parser.error(f"--earlier {options.earlier[0]}: it takes a later dump too, or --pid")


def _skip_last_collections() -> None:
    """Skip Python's garbage collections at exit, which would add a fifth to the time of a run."""
    # Python empties the modules that are still alive at its end, and that closes a file that a plugin has left open.
    _modules.extend(sys.modules.values())
    gc.freeze()


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse_options(sys.argv[1:] if arguments is None else arguments)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Nothing here needs the threads that numpy would start.
    gc.set_threshold(1_000_000)  # A run makes many objects that last, and few cycles.
    atexit.register(_skip_last_collections)  # Registered first, it runs after every other handler.
    if options.pid is not None:
        with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")  # If memory runs out all the same, the kernel kills the shell and not the JVM.
    try:
        from ddrshell.shell.run import run

        return run(options)
    except KeyboardInterrupt as interrupt:
        from ddrshell.plumbing.errors import with_notes

        print(with_notes("interrupted", interrupt), file=sys.stderr)
        return INTERRUPTED
    finally:
        try:
            sys.stdout.flush()
        except OSError:
            # The disk is full. This keeps Python from trying again, aloud, as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

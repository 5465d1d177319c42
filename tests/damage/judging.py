"""Runs commands as the shell does, for text and JSON at once, and says what is wrong with the outcome."""

import io
import json
import os
import re
import resource
import signal
import tempfile
import time
import traceback
from contextlib import chdir, contextmanager, redirect_stderr, suppress
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from ddrshell.plumbing.errors import CannotOpen, ShellError
from ddrshell.shell.builtins import Quit
from ddrshell.shell.dispatcher import Dispatcher
from ddrshell.shell.exit_statuses import FAILED, PARTIAL
from ddrshell.shell.render.renderers import JsonRenderer, TextRenderer
from support.cores import sources_beside

COMMAND_SECONDS = 10  # of processor time; the slowest takes about 1 on a healthy core
CASE_SECONDS = 60
CASE_WALL_SECONDS = 600
CASE_BYTES = 2 << 30  # of address space, beyond the warm process and the core's mapping
CANNOT_OPEN = 3
CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Outcome(NamedTuple):
    line: str
    status: int
    output: str  # JSON Lines
    failure: str | None
    seconds: float


class TooSlow(BaseException):
    pass


class BothForms(JsonRenderer):
    def __init__(self):
        super().__init__(io.StringIO())
        self.text = TextRenderer(io.StringIO())

    def show(self, found, command):
        super().show(found, command)
        if found.kind not in ("error", "problem"):
            self.text.show(found, command)

    def error(self, message, command):
        super().error(message, command)
        self.text.error(message, command)

    def problem(self, problem, command):
        super().problem(problem, command)
        self.text.problem(problem, command)

    def aside(self, found, command):
        super().aside(found, command)
        self.text.aside(found, command)

    def flush(self):
        self.text.flush()


class Strict(Dispatcher):
    def _fail(self, error, number):
        if not isinstance(error, ShellError):
            raise error
        super()._fail(error, number)


def outcomes(registry, path, lines, before=lambda line: None):
    """The outcome of opening the core, and of each line if it opens."""
    shell = Strict(registry, BothForms())
    shell.session.sources = sources_beside(path)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), patch.dict(os.environ, DDRSHELL_NOTES=folder):
        before("opening")
        yield _judged(shell, "opening", lambda _: shell.open(path))
        for line in lines if shell.session.has_dump else ():
            before(line)
            outcome = _judged(shell, line, shell.run)
            yield outcome
            if "TooSlow" in (outcome.failure or ""):
                return


def _judged(shell, line, run):
    shell.renderer = forms = BothForms()
    shell.status, shell._commands_run, failure, began = 0, 0, None, time.process_time()
    try:
        with redirect_stderr(forms.text.stream), patch("sys.stdin", io.StringIO()), suppress(Quit):
            signal.setitimer(signal.ITIMER_PROF, COMMAND_SECONDS * callable(signal.getsignal(signal.SIGPROF)))
            run(line)
    except CannotOpen as refusal:
        return Outcome(line, CANNOT_OPEN, json.dumps({"kind": "error", "message": str(refusal)}), None, 0)
    except (Exception, TooSlow):
        failure = traceback.format_exc(limit=-12)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    output = forms.stream.getvalue()
    failure = failure or fault_in(shell.status, output, forms.text.stream.getvalue())
    return Outcome(line, shell.status, output, failure, time.process_time() - began)


def fault_in(status, output, text):
    def refuse(word):
        raise ValueError(f"{word} is not JSON")

    if control := CONTROL.search(text):
        return f"a raw control character in {text[max(control.start() - 60, 0) : control.end()]!r}"
    if python := re.search(r"\.py:\d+: \w*Warning: .*|Traceback \(most", text):
        return f"Python's own output: {python[0]}"
    if "changed while it was open" in output:  # No case changes a file, and the refusal would hide its damage.
        return "a file that is as it was is said to have changed"
    try:
        records = json.loads(f"[{','.join(output.splitlines())}]", parse_constant=refuse)
    except ValueError as error:
        return f"invalid JSON: {error}"
    kinds = {record["kind"] for record in records}
    expected = FAILED if "error" in kinds else PARTIAL if "problem" in kinds else 0
    if status != expected:
        return f"status {status} with records that mean {expected}"
    if not status and any(record.get("partial") for record in records):
        return "status 0 with a record that says it is partial"
    return None


def capped(work, extra_bytes=0):
    """The JSON values that `work()` yields in a forked process under the caps, and why it died, if it did."""
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        with _exiting(), open(writing, "w") as pipe:
            _cap(extra_bytes)
            for value in work():
                print(json.dumps(value), file=pipe, flush=True)
    os.close(writing)
    with open(reading) as pipe:
        values = [json.loads(line) for line in pipe if line.endswith("\n")]
    _, status, usage = os.wait4(child, 0)
    code = os.waitstatus_to_exitcode(status)
    death = f"killed by {signal.Signals(-code).name}" if code < 0 else "the test itself failed" if code else None
    return values, death, usage.ru_utime + usage.ru_stime


@contextmanager
def _exiting():
    try:
        yield
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _cap(extra_bytes):
    def too_slow(*_):
        raise TooSlow(f"more than {COMMAND_SECONDS} s")

    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + extra_bytes + CASE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CASE_SECONDS, CASE_SECONDS + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGPROF, too_slow)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(CASE_WALL_SECONDS)

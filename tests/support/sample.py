"""The core that ships with the project, for tests in which any core will do."""

import io
import json
from contextlib import redirect_stderr
from functools import cache
from typing import NamedTuple

from ddrshell.api.session import Session
from ddrshell.shell.dispatcher import Dispatcher
from ddrshell.shell.registry import Registry
from ddrshell.shell.render.renderers import JsonRenderer, TextRenderer
from support.cores import core_of, truth_of
from support.running import without_compiling

SAMPLE = core_of("sample")
TRUTH = truth_of("sample")
SPECIMEN = "scenario.Stage.specimen"
_registry = cache(Registry)


class Answer(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


@cache
def sample_session():
    return Session(SAMPLE)


def dispatcher_for(session=None, as_json=False, plugins=()):
    dispatcher = Dispatcher(_registry(plugins), (JsonRenderer if as_json else TextRenderer)(io.StringIO()))
    dispatcher.session = session or sample_session()
    return dispatcher


def ask(*lines, **options):
    """Runs commands in this process."""
    dispatcher = dispatcher_for(**options)
    with redirect_stderr(io.StringIO()) as errors:
        dispatcher.run_all(lines)
    return Answer(dispatcher.status, dispatcher.renderer.stream.getvalue(), without_compiling(errors.getvalue()))


def refusal(line):
    """The one line of a command that must fail with no output."""
    status, out, err = ask(line)
    assert (status, out, err.count("\n")) == (1, "", 1), err
    return err


def field_of(line, name, **options):
    """One field of each record of a command that must answer in full."""
    answer = ask(line, as_json=True, **options)
    assert answer.status == 0, answer.out
    return [found[name] for found in answer.records]

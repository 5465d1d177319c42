"""The quick set of damage cases, and proof that the test notices each kind of failure."""

import os
import signal

import pytest

from damage import commands, judging
from damage.cases import subject_of
from damage.harm import Harm
from damage.hprof_cases import FILES, HprofSubject
from damage.phd_cases import PHD_FILES, PhdSubject
from ddrshell.shell.registry import Registry
from support.cores import wide

QUICK = ["j9-8-balanced", "j9-8-jit", "8-g1-ask", "sample", "25-g1-crash", "s390x-17-g1"]
QUICK += wide("j9-8-gencon", "17-g1-ask", "25-g1-ask", "arm64-17-g1", "ppc64el-17-g1")


@pytest.mark.slow
@pytest.mark.parametrize("name", QUICK)
def test_seeded_damage(name):
    subject = subject_of(name)
    assert not [outcome for outcome in subject.healthy.values() if outcome.failure or outcome.status == 4]
    cases = [subject.seeded(seed) for seed in range(5 if wide(name) else 3)]
    assert not [case for case in cases if case["failures"]]


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_seeded_damage_of_an_hprof_file(name):
    subject = HprofSubject(name)
    assert not [outcome for outcome in subject.healthy if outcome.failure or outcome.status == 4]
    cases = [subject.seeded(seed) for seed in range(12)]
    assert not [case for case in cases if case["failures"]]
    assert any("4" in case["statuses"] for case in cases)


@pytest.mark.slow
@pytest.mark.parametrize("name", PHD_FILES)
def test_seeded_damage_of_a_phd_file(name):
    subject = PhdSubject(name)
    assert not [outcome for outcome in subject.healthy if outcome.failure or outcome.status]
    cases = [subject.seeded(seed) for seed in range(10)]
    assert not [case for case in cases if case["failures"]]
    assert any("4" in case["statuses"] for case in cases)


def test_every_command_is_run_with_arguments_that_work():
    subjects = [subject_of(name) for name in ("j9-8-jit", "sample")]
    registry = Registry()
    assert {*commands.ALWAYS, *commands.COSTLY} <= set(registry.names())
    worked = {line for subject in subjects for line in subject.working_lines()}
    for name in registry.names():
        lines = commands.lines_of(registry.require(name), costly=True)
        assert any(name in line.split() for line in lines), name
        # An example that the table does not replace may need what only an earlier command of a user's makes.
        assert name not in commands.ALWAYS | commands.COSTLY or set(lines) <= worked, name


def test_damage_reaches_the_commands_and_leaves_no_trace():
    subject = subject_of("j9-8-gencon")
    address = subject.session.evaluate(commands.SPECIMEN).as_address()
    (piece,) = subject.session.memory.pieces(address, 8)
    page = address & -4096
    for harm in (Harm([(piece.offset, "40" * 8)]), Harm(lost=[(page, page + 4096)]), Harm(length=piece.offset)):
        assert subject.run(harm)["statuses"] != subject.run(Harm())["statuses"]
    assert subject.run(Harm([(18, "0300")]))["statuses"] == "3"
    assert set(subject.run(Harm())["unnoticed"]) <= {"!cache"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("status", "output", "text", "fault"),
    [
        (0, '{"kind": "value", "value": NaN}\n', "", "invalid JSON"),
        (0, "", "name\x1b[2J\n", "raw control character"),
        (1, '{"kind": "error", "message": "the file changed while it was open"}\n', "", "said to have changed"),
        (0, '{"kind": "problem"}\n', "", "status 0 with records that mean 4"),
        (4, '{"kind": "error"}\n', "", "status 4 with records that mean 1"),
        (0, '{"kind": "total", "partial": true}\n', "", "says it is partial"),
    ],
)
def test_bad_output_is_a_failure(status, output, text, fault):
    assert fault in judging.fault_in(status, output, text)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "fault"),
    [("1 // 0", "ZeroDivisionError"), ("while True: pass", "TooSlow"), ("bytes(8 << 30)", "MemoryError")],
)
def test_a_broken_command_is_a_failure(body, fault, tmp_path, monkeypatch):
    (tmp_path / "broken.py").write_text(f"def run(session):\n    {body}\n    yield\n")
    monkeypatch.setattr(judging, "COMMAND_SECONDS", 1)
    path = subject_of("j9-8-gencon").path
    found, death, _ = judging.capped(
        lambda: (outcome.failure for outcome in judging.outcomes(Registry([tmp_path]), path, ["!broken"]))
    )
    assert (found[0], death) == (None, None)
    assert fault in found[1]


def test_a_signal_is_a_failure():
    assert judging.capped(lambda: os.kill(os.getpid(), signal.SIGKILL))[1] == "killed by SIGKILL"

"""Seeded damage of thread dumps, and text that is made to be slow to read."""

import random
import time
from contextlib import suppress

import pytest

from ddrshell.plumbing.errors import CannotOpen
from support.sample import ask
from support.thread_texts import stuck
from support.threads_only import DEADLOCKED, opened, text_of

COMMANDS = ("!analyze", "!analyze --no-data", "!deadlock", "!threads --group", "!stack --all", "!threadmonitors")
WORDS = [
    b'"',
    b"\n",
    b"(",
    b"\0",
    b"\xff",
    b"\x1b[2J",
    b"9" * 5000,
    b"-1",
    b"null",
    b"[",
    b"{}",
    b"@",
    b"\xc2\xb2",
    b"1e999",
]
SLOW = ['" ', '"', "(", "a.b", "a@", " ", "<a", "#1 ", "/1", "1", " id=1 ", "- ", "Thread 1 (", "Name: ", ":1", "a="]
SLOW += ['"\n', "\tat a.b(c)\n\t- locked <0x1> (a b)\n", '"a":\nwaiting to lock <0x1> (a b)\nwhich is held by "a"\n']
STARTS = ["", '"', "\tat ", "\t- locked ", '"a" #1 prio=5 ', "State: BLOCKED on ", "Found one Java-level deadlock:\n"]
SLOW_BYTES = 60_000  # Quadratic work on so many takes minutes.
PATIENCE = 3  # seconds of CPU time, for all the starts


def damaged(content, pick):
    data = bytearray(content)
    for _ in range(pick.choice((1, 4, 30))):
        at, other = pick.randrange(len(data)), pick.randrange(len(data))
        data[at : at + pick.choice((0, 1, 8, 200))] = pick.choice([*WORDS, data[other : other + 300]])
    return bytes(data[: pick.randrange(len(data)) + 1] if pick.random() < 0.3 else data)


@pytest.mark.parametrize("name", ["console.txt", "mxbean.txt", "file.txt", "file.json"])
def test_seeded_damage(name, seeds=range(25)):
    content, statuses = (stuck(27) / name).read_bytes(), set()
    for seed in seeds:
        with suppress(CannotOpen):
            answer = ask(*COMMANDS, session=opened(damaged(content, random.Random(seed))))
            assert answer.status in (0, 4) and "\x1b" not in answer.out, (seed, answer.err)
            statuses.add(answer.status)
    assert 0 in statuses


@pytest.mark.parametrize("piece", SLOW)
def test_reading_is_linear(piece):
    head, tail = text_of(DEADLOCKED).split('"auditor"')
    began = time.process_time()
    for start in STARTS:
        slow = start + piece * (SLOW_BYTES // len(piece))
        assert opened(f'{head}{slow}\n"auditor"{tail}').thread("payer").state in ("WAITING", "BLOCKED")
    with suppress(CannotOpen):
        opened(slow)
    assert time.process_time() - began < PATIENCE

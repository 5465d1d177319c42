"""Damaged and hostile crash logs give an answer or a clear error, in time that grows with their size."""

import random
import re
import time
import warnings
from contextlib import suppress

import pytest

import ddrshell
from ddrshell.api import ShellError
from support.cores import folder_of
from support.crash_logs import log_in

COMMANDS = (
    *("!analyze", "!analyze --no-data", "!threads", "!nativestack", "!registers", "!mappings", "!modules", "!events"),
    *("!flags", "!memory", "!nativememinfo", "!coreinfo", "!zaddr 0x4000043e300", "!case"),
)
NUMBERS = ("0", "-1", "9" * 19, "9" * 5000, "ffffffffffffffff", "", "1.5", "\u0663")
NATIVE_MEMORY = "# Native memory allocation (malloc) failed to allocate 64 bytes for Chunk::new"


def run_all(path):
    with warnings.catch_warnings(action="ignore"), suppress(ShellError):
        session = ddrshell.open(path)
        for command in COMMANDS:
            with suppress(ShellError):
                list(ddrshell.run(session, command))
        return True
    return False


def damaged(lines, chance):
    lines = lines[: chance.randrange(len(lines))] if chance.random() < 0.3 else lines[:]
    if chance.random() < 0.4:
        lines.insert(3, NATIVE_MEMORY)
    share = chance.choice([0.02, 0.3])
    for at in (at for at in range(3, len(lines)) if chance.random() < share):
        line = lines[at]
        renumbered = re.sub(r"(?<=0x)\w+|\b\d+", lambda match: chance.choice([match[0], *NUMBERS]), line)
        lines[at] = chance.choice(
            ["", line[: chance.randint(0, len(line))], chance.choice(lines), renumbered, renumbered]
        )
    return lines


@pytest.mark.parametrize("name", ["8-g1-crash", "25-zgc-crash"])
def test_seeded_damage_gives_no_traceback(name, tmp_path):
    lines, opened = log_in(folder_of(name)).read_text(errors="replace").split("\n"), 0
    for seed in range(25):
        path = tmp_path / f"{seed}.log"
        path.write_text("\n".join(damaged(lines, random.Random(seed))))
        opened += run_all(path)
    assert opened > 20


@pytest.mark.parametrize("filler", [" ", "0", "a", "(", '" ', "a::", "+0x1"])
def test_long_lines_take_linear_time(filler, tmp_path):
    lines = log_in(folder_of("25-zgc-crash")).read_text(errors="replace").split("\n")
    kinds = {re.sub(r"\d|0x\w+", "", line)[:10]: at for at, line in reversed(list(enumerate(lines)))}
    chance = random.Random(filler)
    for at in (at for at in kinds.values() if at > 1):
        cut = chance.randint(len(lines[at]) // 2, len(lines[at]))
        lines[at] += "\n" + lines[at][:cut] + filler * (20_000 // len(filler)) + "!"
    (tmp_path / "long.log").write_text("\n".join(lines))
    start = time.process_time()
    assert run_all(tmp_path / "long.log")
    assert time.process_time() - start < 10

"""Seeded damage of javacores, and lines that would make a careless pattern slow."""

import random
import re

import pytest

from damage.judging import capped, outcomes
from ddrshell.shell.registry import Registry
from support.cores import folder_of
from support.javacores import deadlocked, error, javacore

LINES = [
    *("!analyze", "!analyze --no-data --heap", "!threads", "!stack --all", "!nativestack --all", "!registers"),
    *("!threadmonitors", "!monitors --all", "!deadlock", "!memory", "!nativememinfo", "!events", "!coreinfo"),
    *("!classloaders", "!classloaders --group", "!classes Lock", "!flags", "!sysprops", "!modules", "!executors"),
]
WORDS = ["", "0", "9" * 30, "F" * 16, "-1", '"', "\x1b[2J", "\n", "(", "[", "@0x", ",", "/", "."]


def damaged(text, pick):
    lines = text.split("\n")
    by_tag = {}
    for number, line in enumerate(lines):
        by_tag.setdefault(line.partition(" ")[0], []).append(number)
    for _ in range(pick.choice((1, 10, 100))):
        at = pick.choice(pick.choice(list(by_tag.values())))
        parts = re.split(r"(\W)", lines[at])
        parts[pick.choice([index for index, part in enumerate(parts) if part.strip()] or [0])] = pick.choice(WORDS)
        lines[at] = pick.choice(["".join(parts)] * 3 + ["", pick.choice(lines), lines[at][: pick.randrange(80)]])
    text = "\n".join(lines)
    return text[: pick.randrange(len(text))] if pick.random() < 0.3 else text


def failures(folder, texts):
    def work():
        registry = Registry()
        for number, text in enumerate(texts):
            path = folder / f"javacore{number}.txt"
            path.write_text(text)
            yield from ((number, each.line, each.failure) for each in outcomes(registry, path, LINES) if each.failure)

    found, death, _ = capped(work)
    return found or death


@pytest.mark.parametrize("name", [None, "j9-25-jit-crash", "j9-25-virtual-oom"])
def test_seeded_damage_of_a_javacore(name, tmp_path):
    text = javacore(*deadlocked(), event=error("Java heap space"))
    text = (folder_of(name) / "javacore.txt").read_text() if name else text
    texts = [damaged(text, random.Random(seed)) for seed in range(8 if name else 30)]
    assert not failures(tmp_path, texts)


def test_long_lines_take_linear_time(tmp_path):
    text = javacore(*deadlocked())
    tags = {*re.findall(r"(?m)^\d\w+", text), "3LKMONOBJECT", "2LKREGMON", "4XENATIVESTACK", "3XEHSTTYPE", "1STSEGMENT"}
    fillers = ("a", "1", " ", "(0x1 [", '" (', ' Detail "', "Loader ", "** ASSERTION FAILED ** at ")
    extras = ["".join(f"{tag} {filler * (50_000 // len(filler))}!\n" for tag in sorted(tags)) for filler in fillers]
    assert not failures(tmp_path, [text.replace("NULL\n", f"NULL\n{extra}", 1) for extra in extras])

"""The commands of each guide work on a real core, and print what the guide shows."""

import re
from typing import NamedTuple

import pytest

from ddrshell.javalib.direct_buffers import QUICK
from support.cores import ROOT, core_of
from support.programs import program
from support.running import shell
from support.store import store

GUIDES, TESTS = ROOT / "docs" / "guides", ROOT / "tests"
STEP = re.compile(r"^ddr(?: \(altered\))?> (.*)\n((?:(?!ddr[ >]|```).*\n)*)", re.MULTILINE)
# Addresses, and figures that stand alone, differ from run to run. The 0x41 that the programs write does not.
VARYING = re.compile(r"\b0x(?!(41)+\b)[0-9a-f]+|(?<![\w$-])\d[\d,]*(\.\d+)?\b")


class Cores(NamedTuple):
    opened: object
    earlier: object = None


def buffers(leaked):
    options = ("-XX:NativeMemoryTracking=detail", "-XX:+UseG1GC", "-XX:MaxDirectMemorySize=128m")
    ask = ("VM.native_memory detail scale=1",)  # With this, the native memory tests share the core.
    return program(TESTS / "native" / "Buffers.java", 25, *options, arguments=(str(leaked), ""), ask=ask)


CORES = {
    "deadlock": lambda: Cores("sample"),
    "heap-leak": lambda: Cores(
        program(TESTS / "heap" / "Leaky.java", 25, "-XX:+UseG1GC", "-Xmx128m", arguments=("10000",))
    ),
    "native-leak": lambda: Cores(buffers(QUICK + 500), buffers(0)),
    "memory-tag": lambda: Cores("25-g1-nmt-damage-free"),
    "ten-questions": lambda: Cores(store(), store(20)),
    "fleet": lambda: Cores(store(), store(20)),
    "zgc-crash": lambda: Cores(program(TESTS / "zgc" / "Scribble.java", 25, "-XX:+UseZGC", dies=True)),
}


def steps(guide):
    found = STEP.findall((GUIDES / f"{guide}.md").read_text())
    assert len(found) >= 3
    return found


def outputs(guide, core, folder):
    """One for each step, all of which must answer in full."""
    done = shell(core_of(core), "--echo", input="\n".join(command for command, _ in steps(guide)), cwd=folder)
    assert done.returncode == 0, done.stderr
    return re.split(r"^> .*\n", done.stdout, flags=re.MULTILINE)[1:]


def masked(text):
    return " ".join(VARYING.sub("N", text).split())


def assert_as_shown(guide, printed):
    for (command, shown), output in zip(steps(guide), printed, strict=True):
        rest = masked(output)
        for part in filter(None, map(masked, shown.split("..."))):
            assert part in rest, f"{command} printed:\n{output}"
            rest = rest.partition(part)[2]


@pytest.mark.parametrize("guide", sorted(page.stem for page in GUIDES.glob("*.md")))
def test_a_guide_shows_real_output(guide, tmp_path):
    cores = CORES[guide]()
    if cores.earlier:
        (tmp_path / "earlier.core").symlink_to(core_of(cores.earlier))
    assert_as_shown(guide, outputs(guide, cores.opened, tmp_path))


def test_the_deadlock_reads_the_same_on_openj9(tmp_path):
    assert_as_shown("deadlock", outputs("deadlock", "j9-8-gencon", tmp_path))


def test_the_same_commands_explain_a_bad_tag_on_openj9(tmp_path):
    cause, block, data, others = outputs("memory-tag", "j9-8-memtag-abort", tmp_path)
    assert cause.startswith("1. The VM aborted on a bad memory tag")
    assert "likely overrun" in block and "unsafe_mem.c" in block
    assert f"!memtag {data.split()[0]}, which the VM aborted on" in block
    assert others.endswith("Total: 3 damaged blocks.\n")

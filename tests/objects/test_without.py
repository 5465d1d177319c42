"""!deadlock --without."""

from pathlib import Path

import pytest

from support.programs import program
from support.running import records


def outcomes(core, *choices):
    """For each choice of threads: who proceeds in which round, and the threads of the cycles that remain."""
    found = records(core, *("!deadlock" + "".join(f" --without {name}" for name in one.split()) for one in choices))
    for number in range(1, len(choices) + 1):
        own = [record for record in found if record["command"] == number]
        freed = {record["thread"]: record["round"] for record in own if record["kind"] == "unblocked"}
        yield freed, {name for record in own if record["kind"] == "deadlock" for name in record["threads"]}


@pytest.mark.parametrize("core", ["j9-8-gencon", "25-g1-ask"])
def test_a_ring_unwinds_and_the_other_remains(core):
    ring, both, holder = outcomes(core, "ring-0", "ring-0 juc-1", "holder")
    assert ring == ({"ring-2": 1, "ring-1": 2, "ring-0": 3}, {"juc-0", "juc-1"})
    assert both == (ring[0] | {"juc-0": 1, "juc-1": 2}, set())
    assert holder == ({"blocked-0": 1, "blocked-1": 1}, {"ring-0", "ring-1", "ring-2", "juc-0", "juc-1"})


def test_a_writer_needs_every_reader_to_let_go():
    core = program(Path(__file__).parents[1] / "hangs" / "Hangs.java", 25)
    choices = "reader-0", "reader-0 reader-1", "later-reader", "gate-writer", "upgrader"
    one, both, later, gate, upgrader = outcomes(core, *choices)
    assert (one[0], both[0], later[0]) == ({}, {"wants-write": 1}, {})
    assert gate[0] == {"later-reader": 1}  # The writer still waits for the first reader.
    assert "gate-writer" in one[1] and "gate-writer" not in later[1] | gate[1]
    assert upgrader[0] == {"upgrader": 1}

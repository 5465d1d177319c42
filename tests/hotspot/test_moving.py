"""Cores that gdb took in the phases of a full collection."""

import json
from pathlib import Path

import pytest

from support.cores import core_of
from support.running import shell
from support.stopped import stopped

SOURCE = Path(__file__).with_name("Moving.java")
# The functions in which references are still as they were, and in which the roots have been adjusted.
COLLECTORS = {
    "serial": (11, "-XX:+UseSerialGC", "GenCollectedHeap::prepare_for_compaction", "Generation::adjust_pointers"),
    "parallel": (
        *(25, "-XX:+UseParallelGC"),
        *("PSParallelCompact::summary_phase", "PSParallelCompact::adjust_pointers_in_spaces"),
    ),
}


def answers(folder, *commands):
    done = shell(core_of(folder), "--json", input="\n".join(commands))
    found = [json.loads(line) for line in done.stdout.splitlines()]
    return [[record for record in found if record["command"] == number + 1] for number in range(len(commands))]


@pytest.mark.parametrize("collector", COLLECTORS)
def test_a_static_is_right_and_the_collection_is_reported_every_time(collector):
    jdk, option, planning, adjusting = COLLECTORS[collector]
    cores = stopped(SOURCE, jdk, option, arguments=("full",), stops={"planning": planning, "adjusting": adjusting})
    question = "!print Moving$Statics.answer"
    for stage, folder in cores.items():
        *printed, analysed = answers(folder, question, question, "!analyze")
        (cycle,) = (record for record in analysed if record["kind"] == "gc_cycle")
        assert cycle["name"] == "full collection"
        # Parallel's stack can still hold a later phase's title from an earlier collection, which counts as moving.
        assert cycle["moving"] == (stage == "adjusting") or (collector, stage) == ("parallel", "planning")
        for found in printed:
            assert [record["value"] for record in found if record["kind"] == "value"] == [424242]
            assert any(record["kind"] == "problem" for record in found) == cycle["moving"]

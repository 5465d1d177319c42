"""The garbage read as a log, and the collector's history. The expected values are those that Aftermath.java stages."""

from datetime import UTC, datetime

import pytest

import ddrshell
from ddrshell.analysis.facts.collector import collector_health
from ddrshell.backends.javacore.gc_history import gc_history
from ddrshell.backends.text.heap_history import heap_history
from ddrshell.model.gc_history import GcRun, GcTotal
from ddrshell.model.vitals import Clock, Event
from support.cores import core_of
from support.incidents import IN_THE_AFTERMATH, incident

CASES = "DeadRefresher DeadIndexer ForgottenConsumer SwallowedConsumer DeadSender DeadTimer HalfRegions HealthyFailures"
MIB = 1 << 20


def records(name, command, kind, collector="g1"):
    session = ddrshell.open(core_of(incident(name, collector=collector)))
    every = list(ddrshell.run(session, command))
    assert not [record for record in every if record["kind"] in ("error", "problem")]
    return [record for record in every if record["kind"] == kind]


@pytest.mark.parametrize("name", CASES.split())
def test_the_first_finding_has_the_cause_and_the_names(name):
    expected, found = IN_THE_AFTERMATH[name], records(name, "!analyze --heap", "finding")
    if expected["cause"] is None:
        assert not found
    else:
        assert found and found[0]["cause"] == expected["cause"], found
        assert set(expected["names"]) <= {*found[0]["threads"], *found[0]["classes"]}


def test_thrashing_needs_no_walk_and_follows_the_leak_that_a_walk_finds():
    def causes(command):
        return [finding["cause"] for finding in records("Thrashing", command, "finding", "parallel")]

    assert causes("!analyze") == ["gc_thrashing"]
    assert causes("!analyze --heap") == ["heap_leak", "gc_thrashing"]


def test_exceptions_are_grouped_by_stack_with_their_messages():
    caught, *others = records("HealthyFailures", "!exceptions IllegalArgument", "exception")
    assert (caught["class"], caught["count"], caught["live"]) == ("java.lang.IllegalArgumentException", 30, 0)
    assert {each["text"]: each["count"] for each in caught["messages"]} == {"no order 0": 15, "no order 1": 15}
    assert caught["frames"][0].startswith("scenario.Aftermath$HealthyFailures.reject(")
    assert sorted((each["count"], each["live"], each["futures"]) for each in others) == [
        (1, 1, 0),
        (1, 1, 1),
        (1, 1, 1),
    ]


def test_the_errors_that_the_vm_keeps_in_store_are_set_apart():
    spare = records("HealthyFailures", "!exceptions OutOfMemoryError", "exception")
    assert spare and all(each["preallocated"] for each in spare)


def test_an_ended_thread_has_the_exception_that_killed_it_and_no_other():
    (died,) = records("DeadIndexer", "!exceptions indexer --threads", "ended_thread")
    (killer,) = records("DeadIndexer", "!exceptions NumberFormat", "exception")
    assert died["uncaught"] and died["exception"] == killer["address"]
    (returned,) = records("HealthyFailures", "!exceptions warm-up --threads", "ended_thread")
    assert (returned["uncaught"], returned["exception"]) == (None, None)


def test_what_is_lost_behind_each_array_is_the_rest_of_its_region():
    (ends,) = records("HalfRegions", "!memory", "region_ends")
    assert ends["objects"] > 50 and ends["lost"] == ends["objects"] * (MIB - 530_016)


def heap_event(time, when, count, full, young, old):
    lines = [
        f"{{Heap {when} GC invocations={count} (full {full}):",
        f" PSYoungGen      total 2048K, used {young}K [0x10, 0x20, 0x30)",
        f" ParOldGen       total 21504K, used {old}K [0x40, 0x50, 0x60)",
        " Metaspace       used 786K, committed 960K, reserved 1114112K",
    ]
    return Event("GC Heap History", time, "\n".join(lines))


def test_a_full_collection_is_told_by_its_count_and_the_idle_time_after_it_counts():
    events = [
        *(heap_event(1, "before", 1, 0, 1024, 0), heap_event(2, "after", 1, 0, 0, 512)),
        *(heap_event(3, "before", 2, 1, 1024, 2048), heap_event(5, "after", 2, 1, 0, 1024)),
    ]
    history = heap_history(events, Clock(None, 31))
    assert history.recent == [GcRun("young", 1, 2, MIB, MIB // 2), GcRun("full", 3, 5, 3 * MIB, MIB)]
    health = collector_health(history, 31)
    assert (health.recent_full, health.time_share, health.freed, health.left) == (1, 0.1, 2 * MIB, MIB)
    assert not collector_health(heap_history(events, Clock(None, 5, is_lower_bound=True)), 5).is_current


def test_a_javacores_collection_may_pass_midnight():
    entries = [
        "23:59:59:000000000 GMT j9mm.474 -   GlobalGC start: globalcount=7",
        "00:00:01:000000000 GMT j9mm.475 -   GlobalGC end: workstackoverflow=0 overflowcount=0 memory=100/1000",
    ]
    history = gc_history(entries, Clock(datetime(2026, 1, 1, 23, 0, tzinfo=UTC), 3603))
    health = collector_health(history, 3603)
    assert (health.totals, health.time_share, health.left) == ([GcTotal("full", 7)], 0.5, 900)

"""The first finding is the staged cause, the others are its effects, and a healthy JVM has none."""

import json

import pytest

import ddrshell
from support.cores import core_of, narrowed
from support.incidents import EXPECTED, KIT, KITS, ON_OPENJ9, causes_of, incident, runs_on
from support.running import records, text

# Every incident on one JDK. Elsewhere, those that read something of the VM's or the library's that differs.
ELSEWHERE = {
    (8, "parallel"): "ClassInit StarvedPool Finalizers Metaspace HugeArray CodeCache DirectMemory TwoPools Idle",
    (17, "zgc"): "SubclassInit JoinCycle LoaderLeak QueueBacklog GrowingBuffer Busy",
    (25, "g1"): "ClassInit PinnedInInitialiser ChainedFutureAndLock BlockedFinalizer Proxies FullOfProfiledCode Timers",
}
CASES = [
    *((name, 21, "g1") for name in EXPECTED if runs_on(name, 21)),
    *((name, *setting) for setting, names in ELSEWHERE.items() for name in names.split()),
    *((name, "j9", "") for name in ON_OPENJ9.split()),
]
# CI takes each of these on one other JDK.
REPEATS = {
    (8, "parallel"): "TwoPools",
    (17, "zgc"): "JoinCycle QueueBacklog",
    (21, "g1"): "SubclassInit PinnedInInitialiser ChainedFutureAndLock BlockedFinalizer Proxies GrowingBuffer"
    " CodeCache FullOfProfiledCode",
    (25, "g1"): "Timers",
}
CASES = narrowed(CASES, [(name, *setting) for setting, names in REPEATS.items() for name in names.split()])


def findings(folder, command="!analyze --heap"):
    found = ddrshell.run(ddrshell.open(core_of(folder)), command)
    return [record for record in found if record["kind"] == "finding"]


@pytest.mark.parametrize(("name", "jdk", "collector"), CASES)
def test_the_findings_are_the_cause_and_its_effects(name, jdk, collector):
    found, expected = findings(incident(name, jdk, collector)), EXPECTED[name]
    assert [record["cause"] for record in found] == causes_of(name), found
    assert not found or set(expected["names"]) <= {*found[0]["threads"], *found[0]["classes"]}


def test_virtual_threads_without_stacks_are_still_seen_to_queue():
    (found,) = findings(incident("LateVirtualThreads", hprof=True))
    assert found["cause"] == "bottleneck" and found["summary"].startswith("5,000 virtual threads")
    assert set(EXPECTED["LateVirtualThreads"]["names"]) <= set(found["classes"])


def test_every_cause_is_staged_in_two_ways():
    causes = [{EXPECTED[name]["cause"] for name in KITS if (KITS[name] == KIT) == first} for first in (True, False)]
    assert causes[0] <= causes[1]


@pytest.mark.parametrize("name", ["ClassInit", "TwoPools", "LoaderLeak", "Events", "DirectMemory", "SlowLogger"])
def test_the_commands_of_a_finding_work(name):
    commands = findings(incident(name))[0]["next"]
    assert {record["command"] for record in records(incident(name), *commands)} == {*range(1, len(commands) + 1)}


@pytest.mark.parametrize("name", ["ClassInit", "JoinCycle", "StarvedPool", "PinnedCarriers", "FutureAndLock"])
def test_deadlock_uses_the_same_graph(name):
    (found,) = records(incident(name), "!deadlock", kind="deadlock")
    assert set(EXPECTED[name]["names"]) <= set(found["threads"])


@pytest.mark.parametrize("jdk", [21, "j9"])
def test_a_class_is_named_and_not_its_lock(jdk):
    shown = text(incident("ClassInit", jdk), "!stack init-a")
    assert "waiting for class scenario.Incidents$ClassInit$Taxes" in shown and 'initialised by "init-b"' in shown


@pytest.mark.parametrize(("jdk", "collector"), [(21, "g1"), (8, "parallel"), ("j9", "")])
def test_the_size_of_the_allocation_that_failed_is_recovered(jdk, collector):
    error = ddrshell.open(core_of(incident("HugeArray", jdk, collector))).health.out_of_memory()
    assert error.area == "heap" and 0 <= error.requested - 8 * 150_000_000 <= 16


def test_without_heap_no_walk_is_made_and_the_answer_says_so(monkeypatch):
    monkeypatch.setattr("ddrshell.analysis.heap.stages.HeapStages.__init__", None)
    found = ddrshell.run(ddrshell.open(core_of(incident("HeapLeak"))), "!analyze")
    assert [record["cause"] for record in found if record["kind"] == "finding"] == ["heap_exhausted"]
    left_out = "Not examined without --heap: dead worker, descriptor leak, heap leak, loader leak."
    assert left_out in [record.get("message") for record in found]
    assert not [record for record in found if record["kind"] == "problem"]


def test_a_healthy_answer_says_what_was_examined():
    (said,) = (record for record in records(incident("Idle"), "!analyze --heap") if "examined" in record)
    assert {"deadlock", "heap leak", "thread leak"} <= set(said["examined"])


@pytest.mark.parametrize(
    ("name", "secret"), [("ClassInit", "init-a"), ("QueueBacklog", "mailer"), ("Timers", "Timer-")]
)
def test_no_data_holds_for_findings_and_the_page(name, secret, tmp_path):
    command = "!analyze --heap --overwrite --report " + str(tmp_path / "page.html")
    assert secret in json.dumps(records(incident(name), command)) and secret in (tmp_path / "page.html").read_text()
    assert secret not in json.dumps(records(incident(name), f"{command} --no-data"))
    assert secret not in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("jdk", [21, "j9"])
def test_leaked_loaders_are_grouped_with_what_they_keep_and_what_pins_them(jdk):
    folder, plugin = incident("LoaderLeak", jdk), "scenario.Incidents$Plugin"
    (group,) = (found for found in records(folder, "!classloaders --group --heap") if found["repeated"] == plugin)
    assert (group["loaders"], group["live"], group["retained"] >> 20) == (12, 12, 12 * 3)
    assert records(folder, f"!instances {plugin} --live --count")[0]["count"] == 12
    for command, count in ((f"!classloaders --pins {group['address']}", 1), (f"!rootpath --merge {plugin}", 12)):
        found = records(folder, command)
        assert [record["count"] for record in found if record["kind"] == "merged_path"] == [count]
        assert ".threadLocals" in [record.get("via") for record in found]


def test_leaks_counts_what_only_finalization_or_soft_references_keep():
    (finalizable,) = records(incident("Finalizers"), "!leaks", kind="weakly_kept")
    assert (finalizable["strength"], finalizable["classes"][0]) == (
        "finalizable",
        "scenario.Incidents$Finalizers$Handle",
    )
    (soft,) = records(incident("WarmCache"), "!leaks", kind="weakly_kept")
    assert (soft["strength"], soft["bytes"] >> 20) == ("soft", 10)


def test_leaks_does_not_accuse_the_vms_own_strings_and_classes():
    assert "global handles" not in text(incident("Finalizers"), "!leaks")
    suspects = records(incident("Busy"), "!leaks", kind="leak")
    assert not [s for s in suspects if s["instances"] > 1 and s["class"] in ("java.lang.String", "java.lang.Class")]


def test_an_exhausted_metaspace_is_full_and_its_loaders_lasting_holder_is_named():
    assert ddrshell.open(core_of(incident("Metaspace"))).health.area("metaspace").fill > 0.9
    (leak,) = (found for found in findings(incident("Metaspace")) if found["cause"] == "loader_leak")
    assert "static kept" in leak["evidence"][0]

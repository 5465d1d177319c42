"""JDK 28's early build, with and without value classes. These are skipped where it is not installed."""

from pathlib import Path

import pytest

from support.cores import EARLY_JDK, folder_of
from support.matrix import SURVEY, topics_of
from support.programs import program
from support.running import records, session_of
from support.scenario import check_scenario
from support.thread_dump import differences

SCENARIO = f"{EARLY_JDK}-g1-ask"
FLATTENED = "has flattened this Flat$Point into its holder"


def flat(collector):
    source, options = Path(__file__).with_name("Flat.java"), ("--enable-preview", f"-XX:+Use{collector}GC")
    return program(source, EARLY_JDK, *options, ask=("GC.class_histogram -all",) if collector == "G1" else ())


def test_the_scenario_passes():
    check_scenario(folder_of(SCENARIO), topics_of(SCENARIO))
    records(SCENARIO, *SURVEY)


def test_threads_are_those_that_the_jvm_reported():
    vm = session_of(SCENARIO).vm
    assert differences(vm, (folder_of(SCENARIO) / "threads.txt").read_text(), moved=("Attach Listener",)) == []


def test_an_array_class_is_listed_once_and_its_arrays_reach_a_heap_dump(tmp_path):
    (listed,) = session_of(SCENARIO).vm.classes.named("java.lang.String[]")
    assert session_of(SCENARIO).value("scenario.Stage.specimen.words").java_class is listed
    records(SCENARIO, f"!heapdump {tmp_path / 'core'}")
    (written,), (original,) = (records(dump, "!print scenario.Stage.specimen.words") for dump in (tmp_path, SCENARIO))
    assert written["value"] == original["value"]


def test_flat_arrays_and_their_holders_have_the_sizes_that_the_jvm_counts():
    rows = (line.split() for line in (flat("G1") / "GC.class_histogram.txt").read_text().splitlines())
    theirs = {row[3]: (int(row[1]), int(row[2])) for row in rows if len(row) > 3 and "Flat$" in row[3]}
    found = records(flat("G1"), "!histogram --all", kind="class_count")
    ours = {row["class"]: (row["count"], row["bytes"]) for row in found}
    for name in ("Flat$Holder", "Flat$Point", "Flat$Box"):
        assert ours[name] == theirs[name]
    assert (ours["Flat$Point[]"], ours["Flat$Box[]"]) == (theirs["[LFlat$Point;"], theirs["[LFlat$Box;"])


@pytest.mark.parametrize("collector", ["G1", "Z"])
def test_references_inside_flat_values_keep_their_objects_alive(collector):
    found = records(flat(collector), "!instances --live Flat$Payload | count", "!heapcheck")
    assert found[0]["count"] == 51
    assert "heap_fault" not in {record["kind"] for record in found}


def test_a_flat_value_is_never_read_as_a_reference():
    for expression in ("Flat.holder.point", "Flat.points[1]"):
        (error,) = records(flat("G1"), f"!print {expression}", status=1)
        assert FLATTENED in error["message"]
    (holder,) = records(flat("G1"), "!elementinfo Flat.holder", kind="element", status=4)
    values = {field["name"]: field["value"] for field in holder["fields"]}
    assert [values[name] for name in ("point.x", "point.y", "number.value", "after")] == [3, 4, 42, 77]
    assert (values["point.<not null>"], values["nowhere.<not null>"]) == (True, False)
    assert records(flat("G1"), "!print Flat.holder.buffered.y")[0]["value"] == 6

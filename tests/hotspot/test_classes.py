"""Classes and loaders, against the JVM's histogram and a program that defines one name twice."""

import re

import pytest

from ddrshell.model.signatures import class_name
from support.cores import folder_of
from support.running import records, session_of
from support.values_program import JDKS, values_core

ROW = re.compile(r"^ *\d+: +(\d+) +(\d+) +(\S+)", re.MULTILINE)
VARIABLE_SIZE = ("java.lang.Class", "jdk.internal.vm.StackChunk")


@pytest.mark.parametrize("name", [*(f"{jdk}-g1-ask" for jdk in (8, 11, 17, 21, 25)), "25-g1-compact-ask"])
def test_every_class_of_the_histogram_is_listed_with_its_size(name):
    session = session_of(name)
    classes = session.vm.classes.by_name()
    rows = ROW.findall((folder_of(name) / "histogram.txt").read_text())
    assert len(rows) > 200
    for count, size, listed in rows:
        found = classes[class_name(listed) if listed.startswith("[") else listed][0]
        if not found.is_array and found.name not in VARIABLE_SIZE:
            assert found.instance_size * int(count) == int(size), listed
    assert session.problems.drain() == []


@pytest.mark.parametrize("jdk", JDKS)
def test_one_name_in_two_loaders(jdk):
    core = values_core(jdk)
    twins = records(core, "!classes --duplicates Values")
    assert [(twin["class"], twin["definitions"]) for twin in twins] == [("Values$Twin", 2)] * 2

    (refusal,) = records(core, "!print Values$Twin.number", status=1)
    assert all(f"Values$Twin@{twin['address']}" in refusal["message"] for twin in twins)

    picks = [f"!print Values$Twin@{twin[key]}.number" for key in ("address", "loader") for twin in twins]
    first, second = twins
    found = records(
        core, *picks, f"!classinfo {first['address']}", f"!classes --loader {first['loader']}", "!classloaders"
    )
    assert [record["value"] for record in found[:4]] in ([1, 2, 1, 2], [2, 1, 2, 1])
    assert (found[4]["loader"], found[4]["namesakes"]) == (first["loader"], [second["address"]])
    assert [record["address"] for record in found if record["kind"] == "class"] == [first["address"]]
    loaders = {r["address"]: (r["name"], r["classes"], r["parent"]) for r in found if r["kind"] == "class_loader"}
    assert loaders[first["loader"]] == loaders[second["loader"]] == ("java.net.URLClassLoader", 1, None)


@pytest.mark.parametrize("jdk", JDKS)
def test_class_info(jdk):
    shadow, interface = records(values_core(jdk), "!classinfo Values$Shadow", "!classinfo java.util.List")
    assert (shadow["superclass"], shadow["source_file"]) == ("java.util.ArrayList", "Values.java")
    sizes = {field["declared_in"] for field in shadow["fields"] if field["name"] == "size"}
    assert sizes == {"java.util.ArrayList", "Values$Shadow"}
    assert interface["instance_size"] is None
    assert ("size", "()I") in {(method["name"], method["signature"]) for method in interface["methods"]}

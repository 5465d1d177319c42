"""Values as Java prints them. The program writes down what its own toString and printStackTrace give."""

import re
from pathlib import Path

import pytest

from support.cores import SCENARIO
from support.programs import program
from support.running import records, session_of, shell, text

REQUEST = "GET /caf\xe9\r\nHost: a\r\n"


@pytest.fixture(scope="module", params=[8, 11, 17, 25])
def folder(request):
    return program(Path(__file__).with_name("Readable.java"), request.param, ask=["GC.heap_dump heap.hprof"])


def test_each_value_reads_as_its_own_tostring(folder):
    expected = (folder / "texts.txt").read_text(encoding="utf-8").split("\n")[:-1]
    lines = [f"!print Readable.values[{index}]" for index in range(len(expected))]
    found = records(folder, *lines)
    assert [record["readable"] for record in found] == expected
    assert all(record["value"] == record["address"] for record in found)
    assert shell(folder / "heap.hprof", input="\n".join(lines[3:])).stdout.split("\n")[:-1] == expected[3:]
    (whole,) = records(folder, "!print Readable.values")
    assert whole["readable"][3:] == expected[3:] and whole["value"][0] == found[0]["address"]
    assert "java.math.BigDecimal 12.50  !elementinfo 0x" in text(folder, "!print Readable.values")


@pytest.mark.parametrize("name", ["asked", "unasked"])
def test_a_throwable_reads_as_its_stack_trace(folder, name):
    assert text(folder, f"!print Readable.{name}") == (folder / "trace.txt").read_text().replace("\t", "    ")


def test_an_hprof_file_has_frames_only_once_they_were_asked_for(folder):
    asked, unasked = (
        shell(folder / "heap.hprof", "-c", f"!print Readable.{name}").stdout for name in ("asked", "unasked")
    )
    assert "Readable.inner(" in asked and "Caused by: java.lang.ArithmeticException: inner" in unasked
    assert "its frames cannot be read from this dump" in unasked


def traces(name, java_class):
    session = session_of(name)
    return [session.thrown(error)[0].frames for error in session.instances(java_class)]


@pytest.mark.parametrize("name", ["j9-8-jit", "j9-17-balanced-jit"])
def test_openj9_gives_the_line_of_the_scenario_that_failed(name):
    (trace,) = traces(name, "java.lang.NoSuchMethodException")
    source = (SCENARIO / "scenario/Locks.java").read_text().splitlines()
    assert [place.method for place in trace[-3:]] == [
        *("java.lang.Class.getMethod", "scenario.Locks.stageVirtualThreads", "scenario.Stage.main")
    ]
    assert 'getMethod("startVirtualThread"' in source[trace[-2].line - 1]


def test_openj9s_traces_pass_compiled_and_native_frames():
    found = traces("j9-11-tomcat-aot", "java.lang.ClassNotFoundException")
    assert found and all(
        trace and trace[0].method.endswith(("loadClass", "findClass", "forNameImpl")) for trace in found
    )
    assert any("invoke0(Native Method)" in str(place) for trace in found for place in trace)


def test_a_thread_local_gives_each_threads_value(folder):
    (found,) = records(folder, "!print Readable.user")
    assert found["readable"] == [{"thread": "main", "value": "alice"}, {"thread": "billing-worker", "value": "1.5"}]


def test_bytes_as_text_and_in_a_file(folder, tmp_path):
    found = records(folder, *(f"!print Readable.{name} --text" for name in ("request", "direct", "slice")))
    assert [record["text"] for record in found] == [REQUEST, REQUEST, "/caf\xe9"]
    records(folder, f"!print Readable.direct --save {tmp_path}/body")
    assert (tmp_path / "body").read_bytes() == REQUEST.encode()
    errors = records(folder, f"!print Readable.request --save {tmp_path}/body", "!print Readable.user --text", status=1)
    assert re.search("exists.*has no bytes", " ".join(error["message"] for error in errors))

"""Descriptors and native memory, against what the kernel told the program."""

import json
import re
import resource
from collections import Counter
from pathlib import Path

import pytest

from support.incidents import LEDGER, incident, judged_once
from support.live import running, status
from support.programs import printed, program
from support.running import records, shell

JDKS = (8, 11, 17, 21, 25, 27)
CONNECTIONS = 300


def staged(jdk):
    return program(Path(__file__).with_name("Descriptors.java"), jdk, "-Xint")


@pytest.mark.parametrize("jdk", JDKS)
def test_files_are_those_that_the_kernel_lists(jdk):
    said, files = printed(staged(jdk)), records(staged(jdk), "!files --all", kind="descriptor")
    numbers = {str(each["number"]) for each in files}
    assert set(said["opened"].split()) <= numbers <= set(said["all"].split())
    paths = Counter((each["type"], each["target"]) for each in files)
    assert (paths["file", "open/out"], paths["file", "open/random"], paths["directory", "open"]) == (3, 1, 2)
    peers = [each for each in files if (each["target"] or "").endswith(f"127.0.0.1:{said['port']}")]
    assert len(peers) == CONNECTIONS
    states = Counter(each["state"] for each in files if each["type"] == "socket")
    assert states == {"connected": 2 * CONNECTIONS, "listening": 3, "unconnected": 1}
    assert not any(each["dropped"] for each in files)


@pytest.mark.parametrize("jdk", [8, 25])
def test_deflaters_that_are_not_ended_are_in_mallocs_memory(jdk):
    areas = {each["area"]: each for each in records(staged(jdk), "!memory --heap", kind="memory_area")}
    deflaters, malloc = areas["live java.util.zip.Deflater"], areas["malloc"]
    assert deflaters["count"] == 30
    assert 30 * (256 << 10) <= deflaters["used"] < malloc["used"] <= malloc["committed"] < 64 << 20
    total = next(line for line in Path("/proc/meminfo").read_text().splitlines() if line.startswith("MemTotal"))
    assert areas["process"]["limit"] == pytest.approx(int(total.split()[1]) << 10, rel=0.01)


def test_a_server_with_many_connections_is_healthy():
    assert not [each for each in records(staged(21), "!analyze --heap") if each["kind"] in ("finding", "observation")]


def first_finding(name, line):
    return records(incident(name), line, kind="finding")[0]


def test_a_crash_in_an_unmapped_buffer_names_its_field_without_a_heap_walk():
    finding = first_finding("ReadAfterUnmap", "!analyze")
    assert "had been unmapped" in finding["summary"] and "not the JVM's" in finding["remedy"]
    assert re.search(r"8\.0 KiB into .* of 256\.0 MiB in \S+Index\.data", finding["evidence"][0])


def test_temporary_buffers_have_their_own_remedy():
    finding = first_finding("BufferPerThread", "!analyze --heap")
    assert "jdk.nio.maxCachedBufferSize" in finding["remedy"]
    assert [each["value"] for each in finding["measures"]] == [48 << 20, 16]


def test_a_running_jvm_tells_its_limit_and_what_is_resident(tmp_path):
    with running(Path(__file__).with_name("Descriptors.java"), options=["-Xmx64m", "-Xint"], cwd=tmp_path) as jvm:
        resource.prlimit(jvm.pid, resource.RLIMIT_NOFILE, (700, 700))
        numbers = sorted(int(link.name) for link in Path(f"/proc/{jvm.pid}/fd").iterdir())
        resident = int(status(jvm.pid, "VmRSS")) << 10
        done = shell("--pid", str(jvm.pid), "--json", input="!files --all\n!memory\n!analyze")
    said = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each["number"] for each in said if each["kind"] == "descriptor"] == numbers
    assert next(each["used"] for each in said if each.get("area") == "process") == pytest.approx(resident, rel=0.05)
    (finding,) = (each for each in said if each["kind"] == "finding")
    assert finding["cause"] == "descriptor_leak" and f"{len(numbers)} of its 700" in finding["summary"]


def findings(name):
    records = judged_once(name, "!analyze --heap")
    return [record for record in records if record["kind"] in ("finding", "problem")]


@pytest.mark.parametrize("name", [name for name in LEDGER if name != "Spins"])
def test_a_staged_waste_has_its_cause_and_its_twin_no_finding(name):
    found, expected = findings(name), LEDGER[name]
    assert [record.get("cause") for record in found] == list(filter(None, [expected["cause"]])), found
    assert not found or set(expected["names"]) <= {*found[0]["threads"], *found[0]["classes"]}


def test_one_core_shows_each_way_to_spin():
    spinners = "pattern ring causes flag parser gate poller parker retrier reader inflater"
    found = findings("Spins")
    assert {record["cause"] for record in found} == {"busy_loop"}
    assert sorted(name for record in found for name in record["threads"]) == sorted(spinners.split())

"""`!memory`, `!executors` and the clock agree with the management beans."""

from datetime import datetime
from pathlib import Path

import pytest

from support.incidents import incident
from support.programs import printed, program
from support.running import records

JDKS = [8, 11, 17, 21, 25]


def measured(jdk):
    # With no compiler, the code cache stands still between the report and the dump.
    return program(Path(__file__).with_name("Measured.java"), jdk, "-Xint", "-XX:MaxMetaspaceSize=50m")


@pytest.mark.parametrize("jdk", JDKS)
def test_memory_areas(jdk):
    said = printed(measured(jdk))
    areas = {record["area"]: record for record in records(measured(jdk), "!memory", kind="memory_area")}
    for area, bean in {"metaspace": "Metaspace", "class space": "Compressed Class Space", "code cache": "code"}.items():
        assert areas[area]["used"] == pytest.approx(int(said[bean]), rel=0.03), area
    assert (areas["metaspace"]["limit"], areas["heap"]["limit"] >> 20) == (50 << 20, pytest.approx(64, abs=8))
    for kind in ("direct", "mapped"):
        assert "{count} {used}".format(**areas[f"{kind} buffers"]) == said[kind]


@pytest.mark.parametrize("jdk", JDKS)
def test_executors(jdk):
    found = records(measured(jdk), "!executors", kind="executor")
    facts = [(pool["size"], pool["maximum"], pool["busy"], pool["queued"], pool["tasks"]) for pool in found]
    assert facts == [(2, 2, 2, 8, {"Measured$Chore": 8}), (3, 3, 3, 7, {"Measured$Chore": 7})]
    workers = [record for record in records(measured(jdk), "!threads") if record["name"] in found[1]["threads"]]
    assert {record["telling_frame"] for record in workers} == {"Measured$Chore.run"}


@pytest.mark.parametrize("jdk", JDKS)
def test_clock_and_events(jdk):
    said, (clock,) = printed(measured(jdk)), records(measured(jdk), "!analyze", kind="clock")
    assert 0.5 <= clock["uptime"] <= int(said["uptime"]) / 1000 + 10
    if jdk > 8:  # JDK 8 leaves its counters out of the core.
        assert datetime.fromisoformat(clock["started"]).timestamp() == pytest.approx(int(said["started"]) / 1000, abs=2)
    assert any("Heap" in event["log"] and event["time"] >= 0.5 for event in records(measured(jdk), "!events --all"))


def test_openj9_dates_its_dump_as_its_javacore_does():
    folder = incident("Idle", "j9")
    (clock,) = records(folder, "!analyze", kind="clock")
    line = next(line for line in (folder / "javacore.txt").read_text().splitlines() if "1TIDATETIMEUTC" in line)
    written = datetime.strptime(line.partition("Date: ")[2][:22] + " +0000", "%Y/%m/%d at %H:%M:%S %z")
    assert abs((datetime.fromisoformat(clock["dumped"]) - written).total_seconds()) < 5

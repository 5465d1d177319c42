"""Real dumps of several kinds, read together."""

import re
import shutil
from pathlib import Path

import pytest

from ddrshell.api import Session
from support.cores import core_of, folder_of
from support.sample import ask
from support.tickets import ticket

OUT_OF_MEMORY = "j9-25-heap-leak"


def linked(folder, files):
    for name, file in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(file)
    return Session(folder)


def found(session, line, kind, status=0):
    answer = ask(line, session=session, as_json=True)
    assert answer.status == status, answer.out
    return [record for record in answer.records if record["kind"] == kind]


def processes(session):
    listed = {}
    for record in found(session, "!case", "case_dump"):
        listed.setdefault(record["process"], set()).add(record["file"])
    return sorted(map(sorted, listed.values()))


def test_an_hprof_file_is_grouped_by_its_threads_and_not_by_its_folder(tmp_path):
    files = {"heap.hprof": "node-a/heap.hprof", "t.txt": "node-b/threads-1.txt", "far/t.txt": "node-a/threads-1.txt"}
    session = linked(tmp_path, {name: ticket() / file for name, file in files.items()})
    assert processes(session) == [["far/t.txt", "heap.hprof"], ["t.txt"]]


def test_what_lasts_comes_before_what_passed():
    session = Session(ticket())
    deadlock, queue = found(session, "!analyze", "finding")
    assert (deadlock["cause"], sorted(deadlock["threads"])) == ("deadlock", ["refund", "sale"])
    assert queue["cause"] == "bottleneck"
    assert re.fullmatch(r"it is in 2 of the 3 snapshots.*gone in the last", queue["evidence"][-1])
    assert {deadlock["process"], queue["process"]} == {1} and len(found(session, "!analyze", "verdict")) == 2
    assert ask(*deadlock["next"], session=session).status == 0


@pytest.mark.parametrize(("threads", "is_sound"), [("threads-3.txt", True), ("threads-1.txt", False)])
def test_an_hprof_file_gets_monitors_only_if_the_same_threads_are_blocked(threads, is_sound, tmp_path):
    session = linked(tmp_path, {name: ticket() / "node-a" / name for name in ("heap.hprof", threads)})
    cycles = [sorted(record["threads"]) for record in found(session, "!deadlock", "deadlock")]
    assert cycles == [["refund", "sale"]] * is_sound
    monitors = ask("!monitors", session=session)
    assert f"From {threads}" in monitors.out if is_sound else "'!case 2' (thread dump)" in monitors.err


def test_an_address_is_never_looked_up_in_another_dump():
    session = Session(ticket())
    address = found(session, "!instances Till$Drawer", "object")[0]["address"]
    assert ask("!case threads-3", session=session).status == 0
    assert len(found(session, "!instances Till$Drawer", "object")) == 2
    for line in (f"!elementinfo {address}", f"!elementinfo {int(address, 16)}", "!instances Till$Drawer | !print"):
        assert ask(line, session=session).status == 1, line


def test_a_javacore_gives_a_phd_file_its_threads_its_limit_and_its_error(tmp_path):
    session = linked(tmp_path, {name: folder_of(OUT_OF_MEMORY) / name for name in ("heapdump.phd", "javacore.txt")})
    assert session.case_file.name == "heapdump.phd"
    assert "main" in [record["name"] for record in found(session, "!threads", "thread")]
    leak, error = found(session, "!analyze --heap", "finding")
    assert (leak["cause"], leak["file"], error["file"]) == ("heap_leak", "heapdump.phd", "javacore.txt")
    assert {"value": 32 << 20, "unit": "byte", "what": "is the heap's limit"} in leak["measures"]  # as in options.txt
    assert error["threads"] == ["main"]


def test_a_phd_file_of_another_time_gets_the_limit_and_not_the_error(tmp_path):
    javacore = folder_of(OUT_OF_MEMORY) / "javacore.txt"
    pid = re.search(r"Process ID: (\d+)", javacore.read_text())[1]
    files = {f"javacore.20991231.130000.{pid}.0002.txt": javacore}
    files[f"heapdump.20991231.120000.{pid}.0001.phd"] = javacore.with_name("heapdump.phd")
    session = linked(tmp_path, files)
    assert found(session, "!analyze --heap --alone", "finding") == []
    (holder,) = found(session, "!analyze --heap --alone", "observation")
    assert holder["cause"] == "large_holder" and "% of the heap" in holder["summary"]


@pytest.mark.parametrize("name", ["heapdump.phd", "heapdump.20991231.120000.999999.0001.phd"])
def test_a_phd_file_that_may_be_of_another_process_stays_alone(name, tmp_path):
    files = {"a.txt": folder_of(OUT_OF_MEMORY) / "javacore.txt", name: folder_of(OUT_OF_MEMORY) / "heapdump.phd"}
    if name == "heapdump.phd":
        files["b.txt"] = folder_of("j9-25-deadlock") / "javacore.txt"
    session = linked(tmp_path, files)
    assert processes(session) == [[file] for file in sorted(files)]
    assert ask("!threads", session=session).status == 1


def test_a_core_its_javacore_and_its_phd_file_say_each_finding_once():
    session = Session(folder_of("j9-25-deadlock"))
    assert processes(session) == [["Snap.trc", "core.zst", "heapdump.phd", "javacore.txt"]]
    findings = found(session, "!analyze", "finding")
    assert sorted(sorted(each["threads"]) for each in findings) == [
        ["archiver", "auditor"],
        ["transfer-0", "transfer-1"],
    ]
    assert all({source["file"] for source in each["sources"]} == {"core.zst", "javacore.txt"} for each in findings)


def test_a_crash_is_said_once_and_another_run_s_log_stays_apart(tmp_path):
    log, other = (next(folder_of(name).glob("hs_err*")) for name in ("21-g1-crash", "17-g1-crash"))
    session = linked(tmp_path, {"core": core_of("21-g1-crash"), "a.log": log, "b.log": other})
    assert processes(session) == [["a.log", "core"], ["b.log"]]
    crashes = [each for each in found(session, "!analyze", "finding") if each["cause"] == "crash"]
    assert [{source["file"] for source in each["sources"]} for each in crashes] == [{"core", "a.log"}, {"b.log"}]


def test_a_crash_log_gives_a_cut_off_core_its_registers_and_events(tmp_path):
    log = Path(shutil.copy(next(folder_of("21-g1-crash").glob("hs_err*")), tmp_path))
    with core_of("21-g1-crash").open("rb") as core:
        (tmp_path / "core").write_bytes(core.read(2 << 20))
    session, pc = Session(tmp_path), int(re.search(r"pc=(\w+)", log.read_text())[1], 16)
    session.problems.drain()
    assert session.case_file.name == "core"
    assert f"From {log.name}" in ask("!events", session=session).out
    assert f"{pc:#x}" in ask("!registers", session=session).out
    assert found(session, "!analyze", "crash", status=4)[0]["signal"] == "SIGSEGV"
    (finding,) = found(session, "!analyze", "finding", status=4)
    assert "Java_scenario_Natives_writeTo" in finding["summary"]

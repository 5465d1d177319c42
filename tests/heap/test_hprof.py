"""HPROF files, as VisualVM's heap library reads them, against the scenario's truth and jdmpview."""

import gzip
import re
import shutil
import zlib
from collections import Counter
from pathlib import Path

import pytest

from ddrshell.analysis.heap.hprof import format as hprof
from ddrshell.analysis.heap.hprof import objects
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.api.session import Session
from ddrshell.model.signatures import class_name
from support.cores import SCENARIO, truth_of
from support.openj9_model import class_counts, poke, writable_vm
from support.running import session_of
from support.sample import SAMPLE, SPECIMEN, ask, refusal
from support.visualvm import visualvm_reader

CORES = ["j9-8-gencon", "j9-8-balanced", "j9-17-balanced-jit", "8-parallel-ask", "25-g1-compact-ask", "25-zgc"]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    return visualvm_reader(tmp_path_factory.mktemp("reader"))


def dump(session, file, options="", status=0):
    answer = ask(f"!heapdump {file} {options}", session=session, as_json=True)
    assert answer.status == status, answer.out
    return answer.records


def counts(found):
    total = Counter()
    for name, count in found["class"]:
        total[name] += int(count)
    return total


def as_java_prints(value):
    return (
        {None: "null", True: "true", False: "false"}[value] if value is None or isinstance(value, bool) else str(value)
    )


def line_of(text):
    lines = [line.strip() for line in next(SCENARIO.rglob("Locks.java")).read_text().splitlines()]
    return str(lines.index(text) + 1)


def changeable():
    session = Session()
    session._vm = vm = writable_vm("8-gencon")
    session._core, session.problems = vm.target, vm.problems
    return session


@pytest.fixture(scope="module", params=CORES)
def case(request, read, tmp_path_factory):
    name, file = request.param, tmp_path_factory.mktemp("hprof") / "heap.hprof"
    (closing,) = dump(session_of(name), file)
    specimen = truth_of(name)[SPECIMEN]
    assert closing["bytes"] == file.stat().st_size
    return name, closing, read(file, *specimen["values"], *specimen["arrays"])


def test_counts(case):
    name, closing, found = case
    ours = counts(found)
    assert {wanted: ours[wanted] for wanted in truth_of(name)["instances"]} == truth_of(name)["instances"]
    assert ours.total() - ours["ddrshell.HeldByVm[]"] + len(found["class"]) - 1 == closing["count"]
    if name.startswith("j9-"):
        expected = Counter()
        for internal, count, _ in class_counts(name.removeprefix("j9-")):
            expected[class_name(internal)] += count
        ours["java.lang.Class"] += closing["classes"]
        del ours["ddrshell.HeldByVm[]"]
        assert Counter({key.replace("+", "."): count for key, count in ours.items()}) == expected


def test_values(case):
    name, _, found = case
    specimen = truth_of(name)[SPECIMEN]
    expected = {path: as_java_prints(value) for path, value in (specimen["values"] | specimen["arrays"]).items()}
    values = dict(found["value"])
    for path in (".precise", ".boxedDouble"):
        assert float(values.pop(path)) == float(expected.pop(path))
    assert values == expected
    inherited = {field: value for owner, field, value in found["field"] if owner == "scenario.Ancestor"}
    assert list(inherited) == ["inherited", "shadowed", "origin"]
    assert inherited["shadowed"] == str(specimen["shadowed_in_ancestor"])


def test_roots_and_stacks(case):
    name, _, found = case
    assert [step for (step,) in found["step"]] == ["int[]", "int[][]", "scenario.Specimen", "class scenario.Stage"]
    hot = [frame[1:] for frame in found["frame"] if frame[0] == "hot-holder" and "scenario.Locks." in frame[1]]
    calls = {"rest": "LockSupport.park();", "hotInner": "Natives.passOrCall(value);", "hotOuter": "hotInner(value);"}
    assert hot[:3] == [[f"scenario.Locks.{method}", line_of(text), "Locks.java"] for method, text in calls.items()]
    assert {frame[0] for frame in found["frame"]} >= set(truth_of(name)["threads"])
    lock = str(session_of(name).evaluate("scenario.Locks.contended").as_address())
    assert ["monitor used", lock] in found["root"]
    assert ["holder", "scenario.Locks.descend", lock] in found["local"]


@pytest.mark.parametrize("name", ["j9-21-gencon", "25-g1-compact-ask"])
def test_the_reader_finds_a_root_for_every_live_object(name, read, tmp_path):
    (closing,) = dump(session_of(name), tmp_path / "live.hprof", "--live")
    found = read(tmp_path / "live.hprof")
    assert found["unrooted"] == [] and counts(found)["scenario.Order"] == truth_of(name)["instances"]["scenario.Order"]
    assert closing["count"] < session_of(name).service(HeapStages).index().count
    parked = {frame[0] for frame in found["frame"] if frame[1] == "scenario.Locks.rest"}
    assert parked >= {f"virtual-{number}" for number in range(truth_of(name)["virtual_threads"])}


def test_gzip_members_hold_the_same_file_in_blocks_of_the_stated_size(tmp_path):
    dump(None, tmp_path / "heap.hprof"), dump(None, tmp_path / "heap.hprof.gz")
    packed = (tmp_path / "heap.hprof.gz").read_bytes()
    assert gzip.decompress(packed) == (tmp_path / "heap.hprof").read_bytes()
    stated = int(re.match(rb"HPROF BLOCKSIZE=(\d+)\0", packed[10:])[1])
    while packed:
        member = zlib.decompressobj(31)
        assert 0 < len(member.decompress(packed)) <= stated
        packed = member.unused_data


def test_an_array_past_the_limit_of_a_record_is_cut(read, tmp_path, monkeypatch):
    monkeypatch.setattr(hprof, "MAX_RECORD", 18 + 8 * 300_000)
    found = dump(session_of("j9-8-balanced"), tmp_path / "cut.hprof", status=4)
    (problem,) = (record for record in found if record["kind"] == "problem")
    assert "has 400,000 elements, and was cut to the 300,000" in problem["message"]
    assert read(tmp_path / "cut.hprof", ".huge")["value"] == [[".huge", str([0] * 300_000)]]


@pytest.mark.parametrize("alive", [True, False])
def test_a_broken_reference_is_null_and_a_problem_only_in_a_live_object(alive, read, tmp_path):
    session = changeable()
    specimen = session.evaluate(SPECIMEN).content
    slot = specimen.field_slot("latin").address
    poke(session.memory, slot, session.memory.u32(slot) + 8, 4)
    dangling = specimen.latin.address
    if not alive:
        poke(session.memory, session.evaluate(SPECIMEN).slot.address, 0)
    found = dump(session, tmp_path / "heap.hprof", status=4 * alive)
    assert [record["address"] for record in found if record["kind"] == "problem"] == [hex(slot)] * alive
    assert dangling.to_bytes(8, "big") not in (tmp_path / "heap.hprof").read_bytes()
    if alive:
        assert read(tmp_path / "heap.hprof", ".latin")["value"] == [[".latin", "null"]]


def test_objects_of_a_class_with_no_class_object_are_left_out(read, tmp_path):
    session = changeable()
    inner = session.evaluate(f"{SPECIMEN}.inner").content.java_class
    poke(session.memory, inner.view.address_of("classObject"), 0)
    vars(inner).pop("mirror", None)
    (closing,) = dump(session, tmp_path / "heap.hprof")
    found = read(tmp_path / "heap.hprof", ".inner")
    assert closing["left_out"] == 1 and found["value"] == [[".inner", "null"]] and inner.name not in counts(found)


def test_it_never_overwrites_unasked_and_never_the_dump(tmp_path):
    file = tmp_path / "heap.hprof"
    file.write_text("mine")
    assert "--overwrite" in refusal(f"!heapdump {file}") and file.read_text() == "mine"
    dump(None, file, "--overwrite")
    assert file.read_bytes().startswith(b"JAVA PROFILE 1.0.2\0") and file.stat().st_mode & 0o077 == 0
    copy = Path(shutil.copy(SAMPLE, tmp_path))
    assert "it is the open dump" in ask(f"!heapdump {copy} --overwrite", session=Session(copy)).err


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failure_midway_leaves_the_old_file_and_nothing_else(failure, tmp_path, monkeypatch):
    def fail(*_):
        raise failure

    file = tmp_path / "heap.hprof"
    file.write_text("mine")
    monkeypatch.setattr(objects.ObjectRecords, "_elements", fail)
    try:
        assert "No space left" in refusal(f"!heapdump {file} --overwrite")
    except KeyboardInterrupt:
        assert isinstance(failure, KeyboardInterrupt)
    assert list(tmp_path.iterdir()) == [file] and file.read_text() == "mine"


def test_a_full_disk_is_refused_before_writing(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1 << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "1.0 MiB is free" in refusal(f"!heapdump {tmp_path}/heap.hprof")
    assert not list(tmp_path.iterdir())

"""!set and its companions, on real cores."""

import hashlib
import os

import pytest

from ddrshell.api.session import Session
from support.altered import altered
from support.cores import core_of, truth_of
from support.running import records, session_of, shell, text
from support.sample import SAMPLE, SPECIMEN, TRUTH, ask

COUNT = "!instances --live --count scenario.Order"
CORES = ["j9-8-gencon", "j9-17-fullrefs-jit", "j9-17-balanced-jit", "8-parallel-ask", "21-g1-align16-based-ask"]


def digest(path):
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


@pytest.fixture
def session():
    return Session(SAMPLE)


def value_of(session, path):
    return ask(f"!print {path}", session=session, as_json=True).records[0]["value"]


@pytest.mark.parametrize("name", [*CORES, "17-zgc", "sample"])
def test_nulling_the_leak_frees_it_and_undo_brings_it_back(name):
    plain = session_of(name).core.plain_path
    before, orders = digest(plain), truth_of(name)["instances"]["scenario.Order"]
    lines = COUNT, "!set scenario.Stage.leak null", COUNT, "!undo", COUNT
    totals = records(name, *lines, kind="total")
    assert [(total["count"], total.get("altered")) for total in totals] == [(orders, None), (0, True), (orders, None)]
    assert digest(plain) == before


@pytest.mark.parametrize("name", [*CORES, "17-zgc", "sample"])
def test_a_reference_is_stored_as_the_vm_would(name):
    text_of = truth_of(name)[SPECIMEN]["values"][".latin"]
    lines = [f"!set {SPECIMEN}.words[0] {SPECIMEN}.latin", f"!set scenario.Stage.scratch {SPECIMEN}.latin"]
    found = records(name, *lines, f"!print {SPECIMEN}.words[0]", "!print scenario.Stage.scratch", "!heapcheck")
    assert [record["value"] for record in found if record["kind"] == "value"] == [text_of] * 2
    assert found[-1]["faults"] == 0


def test_a_mended_header_lets_the_walk_pass(tmp_path):
    healthy = session_of("j9-8-gencon")
    address = healthy.evaluate("scenario.Stage.leak.elementData[9]").as_address()
    core = altered("j9-8-gencon", tmp_path, {address: b"\x40" * 4})
    mend = f"!set {address:#x} {healthy.memory.u32(address)} --size 4"
    assert [total["partial"] for total in records(core, "!histogram", mend, "!histogram", kind="total", status=4)] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{SPECIMEN}.count 2147483648", "2147483648 does not fit in type int"),
        (f"{SPECIMEN}.count true", "true is not a value of type int"),
        (f"{SPECIMEN}.count 1.5", "1.5 is not a value of type int"),
        (f"{SPECIMEN}.count null", "null is not a value of type int"),
        (f"{SPECIMEN}.latin {SPECIMEN}", "is a scenario.Specimen, which is not a java.lang.String"),
        (f"{SPECIMEN}.words[0] {SPECIMEN}.huge", "is a long[], which is not a java.lang.String"),
        (f"{SPECIMEN}.huge[400000] 1", "index 400000 is outside"),
        (f"{SPECIMEN}.huge.length 1", "cannot be set"),
        (f"{SPECIMEN}.list[0] null", "cannot be set"),
        ("0x10 1", "cannot read 0x10"),
        (f"*{SPECIMEN} 256 --size 1", "256 does not fit in 8 bits"),
    ],
)
def test_types_and_bounds_are_checked(session, line, words):
    status, _, error = ask(f"!set {line}", session=session)
    assert (status, session.changes) == (1, ())
    assert words in error


def test_snapshots_and_undo(session):
    path, original = f"{SPECIMEN}.count", TRUTH[SPECIMEN]["values"][".count"]
    seen = []
    for line in [f"!set {path} -1", "!snapshot one", f"!set {path} 2", "!restore one", "!undo", "!undo --all", "!undo"]:
        assert ask(line, session=session).status == 0
        seen.append(value_of(session, path))
    assert seen == [-1, -1, 2, -1, 2, original, 2]
    assert [record["after"] for record in ask("!changes", session=session, as_json=True).records[:2]] == ["-1", "2"]


def test_the_output_says_that_the_dump_is_altered():
    assert "altered" in text("sample", f"!set {SPECIMEN}.count 1", "!threads | count").splitlines()[-1]
    assert "altered" not in text("sample", f"!set {SPECIMEN}.count 1", "!undo", "!threads | count").splitlines()[-1]


def test_no_disk_cache_sees_a_change(tmp_path):
    def cached_after(*commands):
        shell(core_of("17-serial-ask"), *commands, env=os.environ | {"DDRSHELL_CACHE": str(tmp_path)})
        return {path: path.read_bytes() for path in tmp_path.glob("facts/*")}

    survey = "-c", "!coreinfo", "-c", "!sym JVM_GC"
    assert cached_after(*survey) == cached_after("-c", "!set scenario.Stage.leak null", *survey)

"""What each writer of HPROF files leaves out or changes must not be taken for a fact."""

import gzip
import json
import struct

import pytest

import ddrshell
from support.hprof_files import CLASS, GAPS, INSTANCE, PRIMITIVE_ARRAY, class_members, dumped, rewritten
from support.incidents import EXPECTED, incident
from support.running import shell

JAVA_FRAME = 3
AGENT = "-agentlib:hprof=heap=dump,file=agent.hprof"


def answer(file, *commands, status=0):
    done = shell(file, "--json", input="\n".join(commands))
    assert done.returncode == status, done.stdout[-2000:] + done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def of_kind(found, kind, field=None):
    return [record[field] if field else record for record in found if record["kind"] == kind]


def messages(found, command=None):
    return " ".join(record.get("message") or "" for record in found if command in (None, record["command"]))


def line_of(text):
    return next(number for number, line in enumerate(GAPS.read_text().splitlines(), 1) if text in line)


@pytest.fixture
def busy():
    return dumped(25, "busy", "live") / "live.hprof"


def test_a_leak_in_a_class_value_is_named_with_its_holder():
    file = incident("ClassValueLeak", 21, hprof=True) / "core"
    found = answer(file, "!analyze --heap", "!leaks")
    first = of_kind(found, "finding")[0]
    assert first["cause"] == "heap_leak" and EXPECTED["ClassValueLeak"]["names"][0] in first["classes"]
    assert "missing from the file's roots" in " ".join(first["evidence"])
    assert "oversized_allocation" not in of_kind(found, "finding", "cause")
    root = of_kind(found, "path_step")[0]
    assert (root["root"], root["class"]) == ("inferred", "java.lang.ClassValue$ClassValueMap")


def test_a_small_class_value_is_live(busy):
    lines = ["!instances Gaps$Note --live --count", '!sql SELECT count(*) AS n FROM "Gaps$Note" WHERE _live']
    found = answer(busy, *lines)
    assert of_kind(found, "total", "count") == [100] and of_kind(found, "sql_row", "row") == [{"n": 100}]


def test_what_outlived_the_last_collection_is_live():
    found = answer(dumped(21, "class-data") / "error.hprof", "!analyze --heap", status=4)
    first = of_kind(found, "finding")[0]
    assert first["cause"] == "heap_leak" and "Gaps$Page" in first["classes"]
    assert "roots are missing" in messages(found)


@pytest.mark.parametrize(("name", "causes"), [("all", []), ("error", ["oversized_allocation"])])
def test_a_heap_full_of_garbage_is_no_leak(name, causes):
    """A dead loader's class has a ClassValue too."""
    file = dumped(21, "garbage", "all") / f"{name}.hprof"
    found = answer(file, "!analyze --heap", "!instances Gaps$Page --count", "!instances Gaps$Page --live --count")
    assert of_kind(found, "finding", "cause") == causes and of_kind(found, "total", "count") == [4_900, 0]
    assert "hang from 1 java.util.LinkedList" in messages(found)


def test_frames_differ_by_method_and_by_line(busy):
    groups = of_kind(answer(busy, "!threads --group"), "thread_group", "threads")
    assert all([name] in groups for name in ("billing", "mailer", "left", "right"))
    shown = shell(busy, "-c", "!stack --all").stdout
    assert all(f"Forked.run(Gaps.java:{line_of(text)})" in shown for text in ("if (left) nap", "else nap"))


def test_requests_find_the_sql_of_postgresql(busy):
    assert {record["thread"]: record["sql"] for record in of_kind(answer(busy, "!requests"), "request")} == {
        "plain": "SELECT 1 FROM stock",
        "prepared": "DELETE FROM cart WHERE id = ?",
        "batch": "TRUNCATE log",
    }


def test_fillers_behind_humongous_arrays_are_told_apart(busy):
    found = answer(busy, "!histogram --all")
    (fillers,) = (row for row in of_kind(found, "class_count") if "filler" in row["class"])
    assert (fillers["count"], fillers["bytes"]) == (3, 3 * ((1 << 20) - 600_016))
    assert "filler arrays" in of_kind(found, "total", "coverage")[0]


def test_jhsdb(tmp_path):
    """Its compressed files have a segment for each object. Up to JDK 25 it writes no locals."""
    file = dumped(27, "threads", "jhsdb-gz") / "jhsdb-gz.hprof"
    lines = ["!stack billing", "!stack mailer", "!instances Gaps$Page --live --count", "!leaks"]
    found = answer(file, *lines)
    runs = [(frame["thread"], frame["method"]) for frame in of_kind(found, "frame") if "Gaps$" in frame["method"]]
    assert runs == [("billing", "Gaps$Billing.run"), ("mailer", "Gaps$Mailer.run")]
    assert of_kind(found, "total", "count") == [250]
    older = tmp_path / "older.hprof"
    older.write_bytes(rewritten(gzip.decompress(file.read_bytes()), lambda one: one * (one[0] != JAVA_FRAME)))
    found = answer(older, *lines, status=4)
    assert [record["command"] for record in found if "no roots for the locals" in record.get("message", "")] == [3, 4]
    assert "java.util.ArrayList" in messages(found, 4)


def test_the_old_agent():
    file = dumped(8, "threads", options=f"{AGENT},format=b") / "agent.hprof"
    found = answer(file, "!print Gaps.secret", "!print Gaps.number", "!instances Gaps$Page --live --count", "!leaks")
    assert of_kind(found, "value", "value") == ["card 4111-1111", 42] and of_kind(found, "total", "count") == [250]
    leak, root = of_kind(found, "leak")[0], of_kind(found, "path_step")[0]
    assert {"class": "byte[]", "count": 250, "bytes": 250 * 10_016} in leak["contents"] and root["thread"] == "hoarder"
    found = answer(file, "!stack billing", status=4)  # The thread's trace is where its object was allocated.
    assert not of_kind(found, "frame") and "no stacks" in messages(found)


def test_flattened_values():
    options = {"options": "--enable-preview", "compiling": "--enable-preview --release 28"}
    file = dumped(28, "", "live", source=GAPS.with_name("Flat.java"), **options) / "live.hprof"
    lines = ["!print Flat.points[999].x", "!print Flat.holders[9].h", "!print Flat.holders[0].at.y"]
    found = answer(file, *lines, "!instances Flat$Holder --live --count")
    assert of_kind(found, "value", "value") == [999, 8, 6] and of_kind(found, "total", "count") == [10]
    assert "1,090 of the objects are values" in of_kind(found, "total", "coverage")[0]


def overwritten(filler, spared=()):
    """Return a change that fills every byte[] but those with these contents."""

    def change(record):
        if record[0] != PRIMITIVE_ARRAY or record[17] != 8 or record[18:] in spared:
            return record
        return record[:18] + (filler * len(record))[: len(record) - 18]

    return change


def emptied(record):
    return record[:13] + bytes(4) + record[17:18] if record[0] == PRIMITIVE_ARRAY else record


def removed(record):
    return record * (record[0] != PRIMITIVE_ARRAY)


SANITISERS = {
    "zeros": overwritten(b"\0", [b"billing"]),
    "text": overwritten(b"xyz"),
    "emptied": emptied,
    "removed": removed,
}


@pytest.mark.parametrize("name", SANITISERS)
def test_a_sanitiser_is_named_wherever_an_answer_rests_on_it(name, busy, tmp_path):
    file = tmp_path / "sanitised.hprof"
    file.write_bytes(rewritten(busy.read_bytes(), SANITISERS[name]))
    on_texts = ["!print Gaps.secret", "!strings", "!strings card", "!sysprops", "!requests"]
    done = shell(file, "--json", input="\n".join([*on_texts, "!histogram --live", "!print Gaps.number", "!threads"]))
    found = [json.loads(line) for line in done.stdout.splitlines()]
    said = [number for number in range(1, 8) if "sanitiser" in messages(found, number)]
    assert said == [1, 2, 3, 4, 5] + [6] * (name in ("emptied", "removed")) and "sanitiser" in done.stderr
    names = {thread for thread in of_kind(found, "thread", "name") if "erased by a sanitiser" not in thread}
    assert names == ({"billing"} if name == "zeros" else set())


@pytest.mark.parametrize(("name", "cause"), [("HugeArray", "oversized_allocation"), ("ClassValueLeak", "heap_leak")])
def test_erased_texts_change_no_finding(name, cause, tmp_path):
    data = (incident(name, 21, hprof=True) / "core").read_bytes()
    (tmp_path / "core").write_bytes(rewritten(data, overwritten(b"\0")))
    first = of_kind(answer(tmp_path / "core", "!analyze --heap"), "finding")[0]
    assert first["cause"] == cause


def test_zeroed_fields_are_not_taken_for_values(busy, tmp_path):
    def zeroed_statics(record):
        changed = bytearray(record)
        for position, code in class_members(record) if record[0] == CLASS else ():
            if code == 10:
                changed[position : position + 4] = bytes(4)
        return bytes(changed)

    (tmp_path / "core").write_bytes(rewritten(busy.read_bytes(), zeroed_statics))
    found = answer(
        tmp_path / "core", "!print Gaps.number", '!sql SELECT "left" FROM "Gaps$Forked"', "!threads", status=4
    )
    assert all("numbers are not the program's" in messages(found, number) for number in (1, 2))
    assert set(of_kind(found, "thread", "state")) == {"UNKNOWN"}


def test_zeroed_boxes_are_not_taken_for_values(busy, tmp_path):
    session = ddrshell.open(busy)
    boxes = [struct.pack(">Q", session.class_of(f"java.lang.{name}").address) for name in ("Boolean", "Integer")]

    def zeroed(record):
        return record[:25].ljust(len(record), b"\0") if record[0] == INSTANCE and record[13:21] in boxes else record

    (tmp_path / "core").write_bytes(rewritten(busy.read_bytes(), zeroed))
    found = answer(tmp_path / "core", "!print Gaps.boxed", "!print Gaps.number", status=4)
    assert of_kind(found, "problem", "command") == [1] and of_kind(found, "value", "value")[1] == 42

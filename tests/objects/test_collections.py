"""Collections and pools' queues, against what their own methods say. What has no reader is unknown, and never empty."""

from pathlib import Path

import pytest

import ddrshell
from ddrshell.api import entries_of, items_of, size_of
from ddrshell.internal import simple_value
from support.programs import program

JARS = ("jetty9-util", "tomcat9-util", "tomcat9-juli")
DUMPS = [(8, "core"), (11, "heap.hprof"), (21, "heap.hprof"), (25, "core")]


def folder_of(jdk):
    hprof = ["GC.heap_dump heap.hprof"] if (jdk, "heap.hprof") in DUMPS else []
    return program(Path(__file__).with_name("Containers.java"), jdk, ask=hprof, jars=JARS)


@pytest.fixture(scope="module", params=DUMPS, ids=str)
def session(request):
    jdk, file = request.param
    return ddrshell.open(folder_of(jdk) / file)


def run(session, line, kind):
    found = ddrshell.run(session, line)
    assert not [record for record in found if record["kind"] in ("error", "problem")]
    return [record for record in found if record["kind"] == kind]


def test_each_has_the_size_and_the_members_that_it_says(session):
    expected = session.path.with_name("members.txt").read_text().splitlines()
    for found, line in zip(items_of(session.value("Containers.all")), expected, strict=True):
        size, *members = line.split()
        assert size_of(found) == int(size), found
        if (entries := entries_of(found)) is not None:
            read = [f"{simple_value(key)}={simple_value(value)}" for key, value in entries]
        elif (items := items_of(found)) is not None:
            read = [str(simple_value(item)) for item in items]
        else:
            assert "=" in members[0], found  # An entry set has only a size.
            continue
        # These are read in the order of their tables, where Java goes from the end or from a random place.
        is_unordered = any(kind in repr(found) for kind in ("Hashtable", "Weak", "Properties", "MapN", "Collections$"))
        assert (sorted(read) == sorted(members)) if is_unordered else (read == members), found


def test_sql_has_the_same_sizes(session):
    found = {
        row["_address"].address: row["size"] for row in session.sql.query("SELECT _address, size FROM collections")
    }
    staged = [*items_of(session.value("Containers.all")), *session.value("Containers.unknown")]
    listed = [each for each in staged if each.address in found]
    assert len(listed) > 40 and [found[each.address] for each in listed] == list(map(size_of, listed))


def test_tomcats_own_are_read(session):
    assert session.plain(session.value("Containers.tomcat")) == [["d", "e"], ["a", "b", "c", "d"]]


def test_what_has_no_reader_is_unknown(session):
    for found in session.value("Containers.unknown"):
        assert (size_of(found), items_of(found), entries_of(found)) == (None, None, None), found


def test_a_pools_queue_is_counted_or_unknown(session):
    pools = {record["name"]: record for record in run(session, "!executors", "executor")}
    counted = "LinkedTransferQueue LinkedBlockingDeque PriorityBlockingQueue ArrayBlockingQueue BlockingArrayQueue"
    for name in [*counted.split(), "Misleading", "tomcat", "jetty", "forkjoin"]:
        assert (pools[name]["queued"], pools[name]["tasks"]) == (30, {"Containers$Job": 30}), name
    for name in ("Forwarding", "Overflowing", "Own"):
        assert (pools[name]["queued"], pools[name]["tasks"]) == (None, None), name
    assert [pools[name]["maximum"] for name in counted.split()] == [1, 1, 1, 5, 5]


def test_analyze_and_deadlock_name_the_queues_that_they_could_not_read(session):
    for line in ("!executors", "!analyze", "!deadlock"):
        assert any("Containers$Own" in record["message"] for record in run(session, line, "note")), line


def test_kinds_of_task_come_from_the_whole_queue_and_a_sample_is_called_one(session):
    (mixed,) = (record for record in run(session, "!executors", "executor") if record["name"] == "mixed")
    assert (mixed["queued"], mixed["sampled"]) == (9000, 2000)
    assert mixed["tasks"]["Containers$LateJob"] == pytest.approx(2000 * 2 / 3, rel=0.1)
    assert any("a random 2,000 of its 9,000" in record["message"] for record in run(session, "!executors", "note"))


def test_a_threads_map_of_thread_locals_is_printed(session):
    (found,) = run(session, "!print Containers.user.threadLocals", "value")
    assert found["readable"] == [[f"{session.value('Containers.local').address:#x}", "alice"]]


def test_an_error_that_was_caught_lies_in_the_garbage():
    session = ddrshell.open(folder_of(25) / "core")
    traces = [session.thrown(error)[0].frames for error in session.instances("java.lang.OutOfMemoryError")]
    assert [trace[0].method for trace in traces if trace] == ["Containers.overflow"]


def test_nothing_of_one_dump_is_anything_of_another():
    def samples(session):
        thread = session.thread("user")
        frame, found = session.frames(thread)[-1], session.value("Containers.all")
        return [found, found.java_class, found.java_class.instance_fields[0], thread, frame, frame.method]

    first, second = (ddrshell.open(folder_of(25) / "core") for _ in range(2))
    assert samples(first) == samples(first)
    assert not [one for one, other in zip(samples(first), samples(second), strict=True) if one == other]
    with pytest.raises(ddrshell.api.ShellError, match="is of another dump"):
        first.heap.root_path(second.value("Containers.all"))

"""What each tool writes of Stuck.java gives the threads, frames and deadlocks that the program staged."""

import json

import pytest

from ddrshell.api.session import Session
from support.cores import OPENJ9_FOLDER, full_tier, missing
from support.sample import ask
from support.thread_dump import comparable, reported_threads
from support.thread_texts import STUCK, TOOLS, stuck
from support.threads_only import opened

JDKS = (8, 11, 17, 21, 25, 27)
FILES = [
    (jdk, name) for jdk in JDKS for name in ("console.txt", "mxbean.txt", *TOOLS) if jdk in TOOLS.get(name, [JDKS])[0]
]
MONITORS, MIXED = ['left "first"', "right"], ["lock", "monitor"]
PUBLIC = OPENJ9_FOLDER.with_name("public-text")


def session_of(jdk, name):
    path = stuck(jdk) / name
    return Session(path) if path.exists() else pytest.skip(f"the tool for {name} cannot attach to JDK {jdk} here")


def cycles(session):
    return sorted(sorted(thread.name for thread in cycle.threads) for cycle in session.locks.graph().cycles())


@pytest.mark.parametrize(("jdk", "name"), FILES)
def test_the_deadlocks_are_found_or_the_answer_says_why_not(jdk, name):
    session = session_of(jdk, name)
    expected, lack = [MONITORS, MIXED], ""
    if name.startswith("file") and jdk == 21:
        expected, lack = [], "names no lock"
    elif name.startswith("file") and jdk == 25:
        expected, lack = [MONITORS], "lacks the owners of java.util.concurrent locks"
    assert cycles(session) == expected
    answer = ask("!deadlock", "!analyze", "!stack --all", "!threadmonitors", "!monitors", session=session)
    assert answer.status == 0 and lack in answer.out, answer.err


@pytest.mark.parametrize(("jdk", "name"), [each for each in FILES if each[1] != "jstack-F.txt"])
def test_a_thread_and_its_frames_keep_their_lines(jdk, name):
    session = session_of(jdk, name)
    lines, thread = session.path.read_text().split("\n"), session.thread("right")
    frame, source = session.frames(thread)[0], STUCK.read_text().split("\n")
    assert frame.method.full_name == "Stuck.enter" and "static void enter" in source[frame.line - 1]
    assert '"right"' in "".join(lines[thread.dump_line - 1 :][: 4 if "json" in name else 1])
    assert "Stuck.enter" in lines[frame.dump_line - 1] and thread.dump_line < frame.dump_line < thread.dump_line + 30
    assert session.thread("waiter").state == "WAITING" and session.thread("deep").state == "TIMED_WAITING"
    assert session.thread("deep").omits_frames == (name == "mxbean.txt")
    ((size, busy),) = (
        (len(pool.workers), pool.busy) for pool in session.executors() if "pool-1" in pool.workers[0].name
    )
    assert (size, busy) == (3, [])


@pytest.mark.parametrize("jdk", JDKS)
def test_every_thread_agrees_with_a_second_reader(jdk):
    session = session_of(jdk, "jcmd-l.txt")
    reported = reported_threads(session.path.read_text())
    for expected, thread in zip(reported, session.threads(virtual=False), strict=True):
        assert (thread.name, thread.java_id, thread.daemon) == (expected.name, expected.java_id, expected.daemon)
        assert (thread.address, thread.state) == (expected.address, expected.state or thread.state)
        frames = [(comparable(frame.method.full_name), frame.line) for frame in session.frames(thread)]
        assert frames == [frame[:2] for frame in expected.frames]
    assert session.vm.info().java_version == str(jdk) and session.vm.pid == int(session.path.read_text().split(":")[0])
    main = ask("!threads --cpu", session=session, as_json=True)
    assert main.status == (jdk == 8)
    if jdk > 8:
        times = [record["cpu_seconds"] or 0 for record in main.records if record["kind"] == "thread"]
        assert times == sorted(times, reverse=True)
        assert f"cpu={session.thread('main').cpu_seconds * 1000:.2f}ms" in session.path.read_text()


@pytest.mark.parametrize(
    ("jdk", "name", "count", "remark"),
    [
        (21, "jstack.txt", 0, "shows no virtual thread"),
        (25, "jstack.txt", 1, "shows only mounted virtual threads"),
        (25, "mxbean.txt", 0, "shows no virtual thread"),
        *((jdk, name, 2, "") for jdk in (21, 27) for name in ("file.txt", "file.json")),
    ],
)
def test_virtual_threads_are_listed_or_said_to_be_absent(jdk, name, count, remark):
    session = session_of(jdk, name)
    virtual = session.threads(virtual=True)
    assert len(virtual) == count and remark in ask("!threads", session=session).out
    assert sum(thread.activity == "parked, pinned" for thread in virtual) == min(count, 1)


@pytest.mark.parametrize("name", ["jstack.txt", "mxbean.txt", "file.txt", "file.json"])
def test_several_are_a_series_with_or_without_a_heading(name):
    text = (stuck(27) / name).read_text()
    series = f"{text}\nsome log\n{text.replace('behind', 'second')}"
    first, last = opened(series, 1), opened(series)
    assert (first.core.snapshots, len(first.threads())) == (2, len(last.threads()))
    assert first.thread("behind").dump_line + text.count("\n") + 2 == last.thread("second").dump_line


@pytest.mark.parametrize("name", ["jstack.txt", "file.json"])
def test_a_dump_that_is_cut_off_gives_what_it_has(name):
    text = (stuck(27) / name).read_text()
    session = opened(text[: text.index('"monitor"') + 5])
    answer = ask("!deadlock", session=session)
    assert answer.status == 4 and "cut off after line" in answer.err and cycles(session) == [MONITORS]


def test_the_files_that_others_published():
    full_tier()
    if not PUBLIC.exists():
        missing(f"no {PUBLIC}")
    for name, expected in json.loads((PUBLIC / "expected.json").read_text()).items():
        if name.startswith("threads/"):
            session = Session(PUBLIC / name, snapshot=1)
            assert session.core.snapshots == expected["snapshots"], name
            assert cycles(session) == sorted(expected["deadlocks"]), name
            for thread, methods in expected["frames"].items():
                assert [frame.method.full_name for frame in session.frames(session.thread(thread))[:3]] == methods
            causes = {record.get("cause") for record in ask("!analyze", session=session, as_json=True).records}
            assert causes - {None} == ({"deadlock"} if expected["deadlocks"] else set()), name

"""The commands for a hang, on a program that is stuck in every way."""

import json
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

from support.cores import missing
from support.programs import printed, program
from support.running import records, text

HOSTILE = '\x1b[2J"];\n<b>&amp;\\N \u202e\u4e16\ufffd'  # JSON has no half of a surrogate pair.
QUEUED = [f"queued-{number}" for number in range(7)]
COMMANDS = [
    *("!deadlock --queues 99", "!deadlock --queues 2", "!threadmonitors", "!monitors", "!threads"),
    *("!threads --state blocked", "!threads idle-*-0", "!threads idle --no-daemons", "!threads --in Hangs.locals"),
    *("!threads --group", "!threads --virtual", "!stackslots locals", "!stack hog", "!stack notified"),
]


@pytest.fixture(params=[8, 25])
def core(request):
    return program(Path(__file__).with_name("Hangs.java"), request.param)


@cache
def everything(core):
    return records(core, *COMMANDS)


def answer(core, command, kind):
    return [r for r in everything(core) if r["command"] == COMMANDS.index(command) + 1 and r["kind"] == kind]


def hang(core, kind):
    return answer(core, "!deadlock --queues 99", kind)


def test_every_cycle_is_found_with_the_threads_behind_it(core):
    found = [(sorted(cycle["threads"]), cycle["stuck"], cycle["timed"]) for cycle in hang(core, "deadlock")]
    assert sorted(found) == [
        (["early-reader", "late-reader"], ["impatient-writer"], True),
        (["gate-writer", "later-reader"], [], False),
        (["mixed-lock", "mixed-monitor"], ["behind", HOSTILE], False),
        (["notified", "notifier"], [], False),
        (["signalled", "signaller"], [], False),
        (["timed-a", "timed-b"], [], True),
        (["upgrader"], [], False),
    ]


def test_analyze_has_a_finding_for_each_cycle_and_abandoned_lock_and_no_other(core):
    findings = records(core, "!analyze", kind="finding")
    cycles = [("deadlock", sorted(cycle["threads"])) for cycle in hang(core, "deadlock")]
    abandoned = [("abandoned_lock", ["bereft"]), ("abandoned_lock", ["bereft-writer"])]
    assert sorted((finding["cause"], sorted(finding["threads"])) for finding in findings) == sorted(cycles + abandoned)
    assert ["timeout" in finding["summary"] for finding in findings] == [False] * 7 + [True] * 2


def test_a_cycle_says_who_waits_for_whom(core):
    waits = {w["thread"]: (w["relation"], w["owner"]) for cycle in hang(core, "deadlock") for w in cycle["waits"]}
    assert waits["mixed-lock"] == ("blocked", "mixed-monitor")
    assert waits["mixed-monitor"] == ("parked", "mixed-lock")
    assert waits["gate-writer"] == ("parked", "later-reader")
    assert waits["upgrader"] == ("parked", "upgrader")


def test_a_lock_whose_owner_has_died(core):
    found = {lock["lost_owner"].split('"')[1]: lock["stuck"] for lock in hang(core, "abandoned_lock")}
    assert found == {"departed": ["bereft"], "departed-reader": ["bereft-writer"]}


def test_the_longest_queues_come_first(core):
    found = [(q["owner"], sorted(q["threads"])) for q in answer(core, "!deadlock --queues 2", "lock_queue")]
    assert found == [("hog", QUEUED), ("writer", ["wants-read-0", "wants-read-1", "wants-read-2"])]


def test_queues_name_readers_and_leave_out_threads_that_want_a_signal(core):
    queues = {thread: queue for queue in hang(core, "lock_queue") for thread in queue["threads"]}
    assert (queues["wants-write"]["owner"], queues["wants-write"]["readers"]) == (None, ["reader-0", "reader-1"])
    assert (queues["wants-stamp"]["owner"], queues["wants-stamp"]["readers"]) == (None, [])
    assert queues.keys().isdisjoint({"idle-wait-0", "idle-condition-0", "idle-pool"})
    assert hang(core, "world_stop") == []


def test_holds_are_counted(core):
    holds = [r for r in answer(core, "!threadmonitors", "thread_monitor") if r["relation"] == "holds"]
    found = {r["thread"]: [(entry["count"], entry["shared"]) for entry in r["entries"]] for r in holds}
    assert found["mixed-lock"] == [(2, False)]
    assert found["writer"] == [(3, False), (1, True)]
    assert found["later-reader"] == [(2, True)]
    assert found["first-reader"] == found["reader-1"] == [(1, True)]
    assert found["hog"] == [(1, False), (1, False)]
    assert "idle-wait-0" not in found


def test_monitors(core):
    first, *others = answer(core, "!monitors", "monitor")
    assert (first["owner"], first["count"], sorted(first["blocked"])) == ("hog", 2, QUEUED)
    assert (None, ["idle-wait-0", "idle-wait-1"]) in [(other["owner"], sorted(other["waiting"])) for other in others]


def test_threads_are_as_java_saw_them(core):
    seen = {int(key.split()[1]): value for key, value in printed(core).items() if key.startswith("thread ")}
    threads = [thread for thread in answer(core, "!threads", "thread") if thread["name"] != "main"]
    found = {thread["id"]: f"{thread['state']} {json.dumps(thread['daemon'])}" for thread in threads}
    shared = seen.keys() & found.keys()
    assert len(shared) == len(seen) - 1 > 40
    assert {id_: found[id_] for id_ in shared} == {id_: seen[id_] for id_ in shared}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (
            "!threads --state blocked",
            {"mixed-lock", HOSTILE, "notified", "notifier", "early-reader", "later-reader", "signaller", *QUEUED},
        ),
        ("!threads idle-*-0", {"idle-wait-0", "idle-condition-0", "idle-latch-0"}),
        ("!threads idle --no-daemons", {"idle-pool"}),
        ("!threads --in Hangs.locals", {"locals"}),
        ("!threads --virtual", set()),
    ],
)
def test_thread_filters(core, command, expected):
    assert {thread["name"] for thread in answer(core, command, "thread")} == expected


def test_groups_fold_identical_stacks(core):
    groups = answer(core, "!threads --group", "thread_group")
    assert sorted(next(group for group in groups if "queued-0" in group["threads"])["threads"]) == QUEUED
    counts = [group["count"] for group in groups]
    assert counts == sorted(counts, reverse=True)
    assert sum(counts) == len(answer(core, "!threads", "thread"))


def test_locals_by_name(core):
    slots = {slot["name"]: slot for slot in answer(core, "!stackslots locals", "slot")}
    assert [slots[name]["value"] for name in ("number", "wide", "half")] == [7, 1 << 40, 3.5]
    assert slots["text"]["type"] == "java.lang.String"


def test_frames_show_their_locks(core):
    def held(command):
        return [lock["held"] for frame in answer(core, command, "frame") for lock in frame["locks"]]

    assert held("!stack hog") == [True, True]
    assert held("!stack notified")[-2:] == [False, True]


def test_a_hostile_name_stays_text(core):
    output = text(core, "!threads", "!threads --group", "!stack --all", "!threadmonitors", "!monitors", "!deadlock")
    assert output.replace("\n", "").isprintable()
    assert not re.search("^<b>", output, re.MULTILINE)
    assert output.count("\\x1b[2J") >= 6


def test_graphviz_reads_the_wait_graph(core, tmp_path):
    if not shutil.which("dot"):
        missing("Graphviz is not installed")
    records(core, f"!deadlock --dot {tmp_path}/waits.dot")
    graph = json.loads(subprocess.check_output(["dot", "-Tjson", tmp_path / "waits.dot"]))
    labels = [next(step["text"] for step in node["_ldraw_"] if "text" in step) for node in graph["objects"]]
    red = {label for label, node in zip(labels, graph["objects"], strict=True) if node.get("color") == "red"}
    assert red - {label for label in red if label.startswith("java.")} == {
        thread for cycle in hang(core, "deadlock") for thread in cycle["threads"]
    }
    assert '\\x1b[2J"];\\n<b>&amp;\\N \\u202e\u4e16\\ud800' in labels
    held = {labels[edge["head"]] for edge in graph["edges"] if edge["label"] == "held for reading by"}
    assert held == {"reader-0", "reader-1", "first-reader", "early-reader", "later-reader", "upgrader"}


def test_a_virtual_owner_that_the_vm_does_not_list_is_not_taken_for_dead():
    core = program(Path(__file__).with_name("VirtualOwners.java"), 25, "-Djdk.trackAllThreads=false")
    found = records(core, "!deadlock")
    assert [lock["stuck"] for lock in found if lock["kind"] == "abandoned_lock"] == [["wants-left"]]
    assert 'held by "keeper" WAITING' in text(core, "!deadlock")

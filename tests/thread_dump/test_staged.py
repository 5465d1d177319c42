"""The text of a staged hang gives the same first cause as its core, wherever text can show it."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest

import ddrshell
from support.cores import java_home, wide
from support.incidents import EXPECTED, runs_on
from support.thread_texts import incident_text
from support.threads_only import PARK, opened, session, text_of, thread

ON_EVERY_JDK = "ClassInit JoinCycle StarvedPool Bottleneck SubclassInit ChainedFutureAndLock BlockedFinalizer Idle"
ELSEWHERE = {
    8: "TwoPools Timers SlowBackend",
    17: "Busy DeepConsumers",
    21: "PinnedCarriers PinnedInInitialiser ThreadLeak FutureAndLock SlowLogger Backtracking OwnWorkers",
    25: "PinnedInInitialiser LateVirtualThreads TwoPools",
}
CASES = [(name, jdk) for jdk, more in ELSEWHERE.items() for name in more.split()]
CASES += [(name, jdk) for jdk in (8, 25, *wide(17, 21)) for name in ON_EVERY_JDK.split()]
AT_ONCE = 4  # JVMs. They mostly sleep.
# The console does not show these threads, so Thread.dump_to_file is read.
VIRTUAL = [("PinnedCarriers", 21), ("PinnedInInitialiser", 21), ("LateVirtualThreads", 25)]
# Only objects show the class that "derived" initialises before JDK 11, and the names of mounted virtual threads.
UNNAMED = [("SubclassInit", 8), ("PinnedInInitialiser", 25)]
TASK = ["java.util.concurrent.FutureTask.run", 264]
WORKER = ["java.util.concurrent.ThreadPoolExecutor.runWorker", 1128]
JOIN = [["java.lang.Object.wait", 1], ["java.lang.Thread.join", 2]]


@cache
def texts(jdk):
    java_home(jdk)
    names = [name for name, release in CASES if release == jdk and runs_on(name, jdk)]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return dict(zip(names, pool.map(lambda name: incident_text(name, jdk), names), strict=True))


def findings(dump):
    return [record for record in ddrshell.run(dump, "!analyze") if record["kind"] == "finding"]


def causes(dump):
    return [finding["cause"] for finding in findings(dump)]


@pytest.mark.parametrize(("name", "jdk"), CASES)
def test_the_first_finding_is_the_cause(name, jdk):
    path = texts(jdk)[name]
    found = findings(ddrshell.open(path.with_name("file.json") if (name, jdk) in VIRTUAL else path))
    assert [record["cause"] for record in found[:1]] == list(filter(None, [EXPECTED[name]["cause"]])), found
    if found and (name, jdk) not in UNNAMED:
        assert set(EXPECTED[name]["names"]) <= {*found[0]["threads"], *found[0]["classes"]}


def test_carriers_whose_virtual_threads_are_not_shown_are_not_called_healthy():
    records = ddrshell.run(ddrshell.open(texts(21)["PinnedCarriers"]), "!analyze")
    assert any("Not examined" in (text := each.get("message", "")) and "carriers pinned" in text for each in records)


def waiting_workers():
    future = "java.util.concurrent.FutureTask"
    frames = (PARK, ["shop.Order.price", 3], TASK, WORKER)
    return [thread(f"web-{n}", "WAITING", *frames, wait=["parked", (0x100 + n, future)]) for n in range(2)]


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ([], ["pool_starvation"]),
        ([thread("backend", "RUNNABLE", ["shop.Prices.call", 1], TASK)], []),
        ([thread("backend-1", "RUNNABLE", ["shop.Prices.run", 1], WORKER)], []),
        ([thread("web-2", "WAITING", PARK, ["java.util.concurrent.ThreadPoolExecutor.getTask", 1], WORKER)], []),
        ([thread("VirtualThread-unparker", "WAITING", PARK)], []),
    ],
)
def test_a_pool_is_starved_only_if_nothing_else_could_run_its_tasks(others, expected):
    assert causes(session([*waiting_workers(), *others])) == expected


def test_nothing_is_inferred_from_a_dump_whose_stacks_are_cut():
    assert causes(opened(text_of(waiting_workers()).replace("1128)\n", "1128)\n\t...\n", 1))) == []


@pytest.mark.parametrize(("others", "expected"), [([], ["deadlock"]), ([thread("c", "RUNNABLE", ["a.C.run", 1])], [])])
def test_a_join_is_followed_only_if_no_other_thread_could_be_meant(others, expected):
    lock = (0x10, "a.Lock")
    joiner = thread("a", "WAITING", *JOIN, ["a.A.run", 1, lock], wait=["waiting", (0x20, "java.lang.Thread")])
    found = findings(session([joiner, thread("b", "BLOCKED", ["a.B.run", 1], wait=["blocked", lock]), *others]))
    assert [each["cause"] for each in found] == expected and all("probably" in each["summary"] for each in found)


def test_workers_that_wait_for_a_connection_from_their_own_pool_are_idle():
    def waiters(lender):
        frames = (PARK, ["java.util.concurrent.LinkedBlockingQueue.take", 1], [lender, 2], ["web.Worker.run", 3])
        return session([thread(f"w{number}", "WAITING", *frames) for number in range(9)])

    assert causes(waiters("web.ThreadPoolManager.getConnection")) == []
    assert causes(waiters("db.Pool.getConnection")) == ["never_released"]

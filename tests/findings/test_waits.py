"""Waits are followed to their far ends, from frames alone and through objects. Each trouble has a healthy twin."""

import pytest

import ddrshell
from support.incidents import SIGNALS, WAITS, judged_once
from support.threads_only import opened

CONCURRENT = "java.util.concurrent"
PARK = f"jdk.internal.misc.Unsafe.park {CONCURRENT}.locks.LockSupport.park"
AWAIT = f"{PARK} {CONCURRENT}.locks.AbstractQueuedSynchronizer$ConditionObject.await"
TAKE = f"{AWAIT} {CONCURRENT}.LinkedBlockingQueue.take"
TASK = f"{CONCURRENT}.ThreadPoolExecutor.runWorker java.lang.Thread.run"
IDLE_WORKER = f"{TAKE} {CONCURRENT}.ThreadPoolExecutor.getTask {TASK}"
POLL = "sun.nio.ch.Net.poll sun.nio.ch.NioSocketImpl.park"
READ = f"{POLL} sun.nio.ch.NioSocketImpl.implRead"
TIMED_READ = f"{POLL} sun.nio.ch.NioSocketImpl.timedRead sun.nio.ch.NioSocketImpl.implRead"
WRITE = f"{POLL} sun.nio.ch.NioSocketImpl.implWrite"
SELECT = "sun.nio.ch.EPoll.wait sun.nio.ch.SelectorImpl.select"
ACCEPT = "sun.nio.ch.Net.accept java.net.ServerSocket.accept"
WAIT = "java.lang.Object.wait"
HOOKS = f"{WAIT} java.lang.Thread.join java.lang.ApplicationShutdownHooks.runHooks java.lang.Shutdown.exit"
MAIN_RETURNED = ("DestroyJavaVM", 1, "RUNNABLE", "")
TRANSPORT = "mq.Transport.fill mq.Transport.read " * 2 + "mq.Wire.unmarshal mq.Transport.readCommand mq.Transport.run"
CALLERS = ("caller", 6, "WAITING", f"{WAIT} zk.Connection.submitRequest zk.Client.getData shop.Settings.load")
LINK = ("link", 1, "RUNNABLE", f"{SELECT} zk.Socket.transport zk.Connection$Sender.run")
READ_WRITE = f"{CONCURRENT}.locks.ReentrantReadWriteLock"
READERS = ("web", 3, "WAITING", f"{PARK} {READ_WRITE}$ReadLock.lock shop.Catalog.find", f"{READ_WRITE}$NonfairSync")
WRITER = (
    "importer",
    1,
    "WAITING",
    f"{PARK} {READ_WRITE}$WriteLock.lock shop.Catalog.load shop.Catalog.find",
    READERS[4],
)
BORROWERS = ("web", 6, "WAITING", f"{AWAIT} db.Pool.borrow shop.Orders.list {TASK}")


def dump_text(*groups, cpu=0, age=100):
    """Each group is a name, a number of threads, their state, their methods, and perhaps what they are parked on."""
    times = f"cpu={cpu}.00ms elapsed={age}.00s"
    lines = ["Full thread dump Test VM (21.0.1+1 mixed mode):", ""]
    for name, number, state, methods, *blockers in groups:
        for each in range(number):
            head = f'"{name}-{each}" #{len(lines)} {"daemon " * (name == "bystander")}prio=5 os_prio=0 {times}'
            lines += [head, f"   java.lang.Thread.State: {state}"]
            lines += [f"\tat {m}({'A.java:7' if at else 'Native Method'})" for at, m in enumerate(methods.split())]
            lines += [*(f"\t- parking to wait for  <0x10> (a {blocker})" for blocker in blockers), ""]
    return "\n".join([*lines, "JNI global refs: 1, weak refs: 0", ""])


def findings(*groups):
    records = ddrshell.run(opened(dump_text(*groups)), "!analyze")
    assert not [record for record in records if record["kind"] == "problem"]
    return [record for record in records if record["kind"] == "finding"]


# The cause, a thread or class that it must name, the trouble, and its healthy twin.
CASES = {
    "a read with no timeout, and a long poll": (
        "blocked_on_io",
        "shop.Payments",
        [("web", 12, "RUNNABLE", f"{READ} shop.Payments.charge {TASK}")],
        [("web", 12, "RUNNABLE", f"{TIMED_READ} shop.Settings.refresh {TASK}")],
    ),
    "producers in a write, and the readers of their connections": (
        "blocked_on_io",
        "mq.Transport",
        [("producer", 12, "RUNNABLE", f"{WRITE} mq.Transport.flush shop.Feed.run")],
        [("transport", 12, "RUNNABLE", f"{READ} {TRANSPORT}")],
    ),
    "callers of a client whose server is silent, and its idle consumers": (
        "blocked_on_io",
        "link-0",
        [CALLERS, LINK],
        [("consumer", 12, "WAITING", f"{WAIT} zk.Connection.dequeue" + " zk.Consumer.receive" * 7), LINK],
    ),
    "tasks that wait for children, and supervisors": (
        "blocked_on_io",
        "shop.Converter",
        [("job", 5, "WAITING", f"{AWAIT} java.lang.ProcessImpl.waitFor shop.Converter.convert {TASK}")],
        [("supervisor", 5, "WAITING", f"{AWAIT} java.lang.ProcessImpl.waitFor shop.Supervisor.run")],
    ),
    "borrowers with no lender, and workers that acquire their next task": (
        "never_released",
        "db.Pool",
        [BORROWERS],
        [("worker", 6, "WAITING", f"{AWAIT} shop.Board.acquireTask shop.Worker.run")],
    ),
    "a reader that wants to write, and a writer that waits for another reader": (
        "deadlock",
        "importer-0",
        [READERS, WRITER],
        [READERS, WRITER, ("report", 1, "TIMED_WAITING", "java.lang.Thread.sleep shop.Catalog.list")],
    ),
    "calls that get no answer, and consumers that wait under any name": (
        "bottleneck",
        "zk.Connection",
        [CALLERS],
        [("consumer", 12, "WAITING", WAIT + " zk.Connection.pull" * 7), LINK],
    ),
    "a forgotten pool, and a server whose main has returned": (
        "shutdown_hang",
        "transfer-1",
        [MAIN_RETURNED, ("transfer", 2, "WAITING", IDLE_WORKER)],
        [MAIN_RETURNED, ("web", 2, "WAITING", IDLE_WORKER), ("acceptor", 1, "RUNNABLE", f"{ACCEPT} web.Server.run")],
    ),
    "a hook that waits for ever, and one that lets work drain": (
        "shutdown_hang",
        "shutdown-hook-0",
        [("main", 1, "WAITING", HOOKS), ("shutdown-hook", 1, "WAITING", f"{AWAIT} shop.Server.stop")],
        [
            ("main", 1, "WAITING", HOOKS),
            ("shutdown-hook", 1, "TIMED_WAITING", f"{AWAIT} shop.Server.stop"),
            ("web", 1, "RUNNABLE", f"shop.Orders.list {TASK}"),
        ],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_trouble_has_its_cause_and_its_twin_no_finding(name):
    cause, named, trouble, twin = CASES[name]
    (found,) = findings(*trouble)
    assert found["cause"] == cause and named in [*found["threads"], *found["classes"]]
    assert findings(*twin) == []


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("methods", ["java.io.FileOutputStream.writeBytes tool.Log.print", "zip.Crc.add zip.Job.run"])
def test_a_thread_at_other_work_changes_no_cause(name, methods):
    cause, _, trouble, twin = CASES[name]
    bystander = ("bystander", 1, "RUNNABLE", methods)
    assert [found["cause"] for found in findings(*trouble, bystander)] == [cause]
    assert findings(*twin, bystander) == []


def test_what_a_thread_at_work_may_give_back_is_only_a_bottleneck():
    holder = ("report", 1, "TIMED_WAITING", f"java.lang.Thread.sleep shop.Orders.list {TASK}")
    assert [found["cause"] for found in findings(BORROWERS, holder)] == ["bottleneck"]


def test_a_semaphore_that_hands_out_work_is_no_bottleneck():
    def causes(*groups):
        return [found["cause"] for found in findings(*groups)]

    in_own_loop = f"{PARK} {CONCURRENT}.Semaphore.acquire shop.Worker.run {TASK}"
    past_it = ("worker-9", 1, "TIMED_WAITING", f"java.lang.Thread.sleep shop.Worker.run {TASK}")
    assert causes(("worker", 8, "WAITING", in_own_loop)) == []
    assert causes(("worker", 8, "TIMED_WAITING", in_own_loop), past_it) == []
    assert causes(("worker", 8, "WAITING", in_own_loop), past_it) == ["bottleneck"]


def test_callers_whose_client_has_no_thread_on_the_network_are_not_blocked_on_it():
    stranger = ("link", 1, "RUNNABLE", f"{SELECT} web.Server.run")
    assert [found["cause"] for found in findings(CALLERS, stranger)] == ["bottleneck"]


@pytest.mark.parametrize(
    ("group", "cpu", "expected"),
    [
        (("web", 1, "RUNNABLE", f"{READ} shop.Payments.charge org.eclipse.jetty.server.HttpChannel.handle"), 5, True),
        (("web", 1, "RUNNABLE", f"{READ} shop.Payments.charge org.eclipse.jetty.server.HttpChannel.handle"), 90, False),
        (CALLERS, 5, True),
        (CALLERS, 90, False),
    ],
)
def test_a_second_dump_tells_a_stopped_peer_from_one_that_answers(group, cpu, expected, tmp_path):
    first, second = dump_text(group, LINK, cpu=5), dump_text(group, LINK, cpu=cpu, age=130)
    (tmp_path / "console.txt").write_text(f"2024-01-01 10:00:00\n{first}\n2024-01-01 10:00:30\n{second}")
    records = ddrshell.run(ddrshell.open(tmp_path / "console.txt"), "!analyze")
    causes = [record["cause"] for record in records if record["kind"] == "finding"]
    assert causes == (["blocked_on_io"] if expected else []), records


@pytest.mark.parametrize(
    ("cpu", "age", "kind"), [(30_000, 100, "observation"), (1000, 100, "finding"), (150, 1, "finding")]
)
def test_one_moment_does_not_accuse_the_peer_of_a_client_that_has_been_busy(cpu, age, kind):
    records = ddrshell.run(opened(dump_text(CALLERS, LINK, cpu=cpu, age=age)), "!analyze")
    (found,) = (record for record in records if record.get("cause") == "blocked_on_io")
    assert found["kind"] == kind and "--samples" in " ".join(found["evidence"])


@pytest.mark.parametrize("name", WAITS | SIGNALS)
def test_a_staged_wait_is_followed_through_its_objects(name):
    records, expected = judged_once(name, "!analyze"), (WAITS | SIGNALS)[name]
    found = [record for record in records if record["kind"] in ("finding", "problem")]
    assert [record.get("cause") for record in found] == list(filter(None, [expected["cause"]])), found
    assert not found or set(expected["names"]) <= {*found[0]["threads"], *found[0]["classes"]}

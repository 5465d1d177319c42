"""Every command on a thread dump: it answers, or says which kind of dump could."""

import io
import tempfile

import pytest

from ddrshell.api import Service, Unsupported
from ddrshell.model import services
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.shell.registry import Registry
from support import threads_only
from support.sample import ask
from support.threads_only import DEADLOCKED, HEALTHY, PARK, thread

COMMANDS = {command.name: command for command in Registry()}
# For those whose examples name a file, an earlier step or an address. The others are typed as their help has them.
INSTEAD = {
    "!note": ["!note java.lang.System.out was replaced", "!note"],
    "!restore": ["!snapshot before", "!restore before"],
    "!sql": ["!sql SELECT name FROM threads", "!sql SELECT * FROM frames", "!sql SELECT * FROM classes"],
    "!trace": ["!trace", "!trace main"],
    "foreach": ["foreach main Finalizer"],
    "open": ["open {path}"],
    "source": ["source /dev/null"],
}
MUST_ANSWER = {
    "!analyze",
    "!coreinfo",
    "!deadlock",
    "!executors",
    "!monitors",
    "!stack",
    "!threadmonitors",
    "!threads",
    "open",
}
# A core would get these too.
OTHER_REFUSALS = ("there is nothing to undo", "does not use ZGC", "--earlier")


@pytest.fixture
def session():
    return threads_only.session()


def records(session, line, kind):
    answer = ask(line, session=session, as_json=True)
    assert answer.status == 0, answer.out
    return [record for record in answer.records if record["kind"] == kind]


@pytest.mark.parametrize("name", sorted(set(COMMANDS) - {"quit", "exit"}))
def test_a_command_answers_or_names_a_dump_that_could(name, session, tmp_path, monkeypatch):
    monkeypatch.setenv("DDRSHELL_NOTES", str(tmp_path / "notes"))
    monkeypatch.setattr("sys.stdin", io.StringIO())
    statuses = []
    for line in INSTEAD.get(name, COMMANDS[name].examples):
        for as_json in (False, True):
            monkeypatch.chdir(tempfile.mkdtemp(dir=tmp_path))
            status, out, err = ask(line.replace("{path}", str(session.path)), session=session, as_json=as_json)
            statuses.append(status)
            refusals = ("a thread dump has no record of", *OTHER_REFUSALS)
            assert status == 0 or (status == 1 and any(words in out + err for words in refusals)), (line, out, err)
    assert name not in MUST_ANSWER or statuses[0] == 0


def test_deadlock_finds_the_cycle_over_a_monitor_and_a_lock(session):
    (cycle,) = records(session, "!deadlock", "deadlock")
    assert (sorted(cycle["threads"]), cycle["stuck"]) == (["auditor", "payer"], ["customer"])
    assert {wait["thread"]: wait["object"] for wait in cycle["waits"]} == {"payer": "0xb0", "auditor": "0xa0"}
    text = ask("!deadlock", session=session).out
    assert "blocked on bank.Account <0xa0>" in text and "at bank.Teller.pay(Teller.java:20)" in text
    freed = records(session, "!deadlock --without payer", "unblocked")
    assert {record["thread"]: record["round"] for record in freed} == {"auditor": 1, "customer": 1, "payer": 2}


def test_analyze_finds_the_cycle(session):
    (finding,) = records(session, "!analyze", "finding")
    assert finding["cause"] == "deadlock" and {"auditor", "payer"} <= set(finding["threads"])
    assert "bank.Account" in finding["classes"]
    assert all(ask(command, session=session).status == 0 for command in finding["next"])


def test_a_healthy_twin_has_no_finding_and_says_what_was_not_followed():
    healthy = threads_only.session(HEALTHY)
    assert records(healthy, "!analyze", "finding") == []
    text = ask("!deadlock", session=healthy).out
    assert "No deadlock." in text and "locks whose owner the dump does not list, joins" in text


def test_a_lock_whose_owner_is_not_listed_is_not_called_free():
    blocked = thread("a", "BLOCKED", ["bank.Audit.check", 31], wait=["blocked", threads_only.ACCOUNT])
    session = threads_only.session([blocked, thread("b", "WAITING", PARK, wait=["parked", threads_only.LEDGER])])
    assert ask("!deadlock", session=session).out.count("the dump lists no owner") == 2
    assert "its owner is not listed" in ask("!monitors", session=session).out


def test_who_holds_and_who_waits(session):
    relations = records(session, "!threadmonitors", "thread_monitor")
    assert {(record["thread"], record["relation"], record["object"]) for record in relations} == {
        ("payer", "parked", "0xb0"),
        ("payer", "holds", "0xa0"),
        ("auditor", "blocked", "0xa0"),
        ("auditor", "holds", "0xb0"),
        ("customer", "blocked", "0xa0"),
        ("sleeper", "waiting", "0xc0"),
        ("worker", "parked", "0xd0"),
    }
    monitors = [(one["owner"], one["blocked"], one["waiting"]) for one in records(session, "!monitors", "monitor")]
    assert monitors == [("payer", ["auditor", "customer"], []), (None, [], ["sleeper"])]


def test_a_thread_with_no_address_is_named_by_its_id(session):
    main, payer, *_ = records(session, "!threads", "thread")
    assert (main["address"], payer["address"], payer["id"], payer["cpu_seconds"]) == ("0x7f0000", None, 12, 0.5)
    assert "!stack 12\n" in ask("!deadlock", session=session).out
    frames = [(frame["method"], frame["line"]) for frame in records(session, "!stack 12", "frame")]
    assert frames == [tuple(PARK), ("bank.Teller.pay", 20)]
    piped = records(session, "!threads --state blocked | !stack", "frame")
    assert [frame["thread"] for frame in piped] == ["auditor", "customer"]
    assert records(session, "!threads --group", "thread_group")[0]["threads"] == ["auditor", "customer"]


def test_a_file_may_hold_several_snapshots():
    assert len(threads_only.session(HEALTHY, DEADLOCKED).locks.graph().cycles()) == 1
    assert threads_only.session(HEALTHY, DEADLOCKED, snapshot=1).locks.graph().cycles() == []
    with pytest.raises(CannotOpen, match="it has 2 snapshots, so there is no snapshot 3"):
        threads_only.session(HEALTHY, DEADLOCKED, snapshot=3)


def test_a_missing_service_names_each_kind_of_dump_that_has_it(session, monkeypatch):
    assert session.vm.get(Service.THREADS) is session.vm.threads and session.vm.get(Service.OBJECTS) is None
    with pytest.raises(Unsupported, match=r"of objects; a core has that \(.*\); an HPROF file has that "):
        session.locks.held_by(session.thread("payer"))[0].lock.field("balance")
    assert "HPROF" not in session.missing(Service.FLAGS)
    crash_log = services.DumpKind("a crash log", "the JVM leaves one", {Service.FLAGS})
    monkeypatch.setattr(services, "DUMP_KINDS", [*services.DUMP_KINDS, crash_log])
    assert session.missing(Service.FLAGS).endswith("; a crash log has that (the JVM leaves one)")

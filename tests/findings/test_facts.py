"""Facts, their summary, and what a third party's rule gets, on dumps of plain data."""

import json
import re

import pytest

from ddrshell.analysis.verdict.vocabulary import Vocabulary
from ddrshell.api import Case, Data, Unsupported, changes, sentence, summed
from ddrshell.shell.registry import Registry
from support import threads_only
from support.cores import ROOT
from support.running import shell
from support.sample import SAMPLE
from support.threads_only import ACCOUNT, DEADLOCKED, HEALTHY, PARK, thread

CARELESS = """
from ddrshell.api import Finding, Measure, NextStep

def findings(case):
    thread = case.session.thread("ring" + "-0")
    text = case.session.plain(case.session.value("scenario.Stage.leak[7].customer"))
    evidence = [text.upper(), Measure(7, "order", f"of {text}"), f"{thread!r} is at {case.place(thread)}"]
    summary = f"{thread.name} serves {text} in {case.session.frames(thread)[0].method.full_name}."
    yield Finding("careless", summary, evidence, f"Ask {text}.", [f"!strings {text}"], [thread], [text])
    yield NextStep(f"!threads {thread.name}", f"what {text} waits for")
"""
AS_FIRST_DOCUMENTED = """
from ddrshell.api import Finding, Rank, thread_link

NEEDS_HEAP = True

def findings(case):
    threads, leak = case.graph.cycles()[0].threads, case.session.value("scenario.Stage.leak")
    summary = f"{case.threads(threads)} have {case.live > 0 and 5000} tasks queued in a {case.object(leak)}."
    evidence = [case.data(threads[0].name) or "unnamed"]
    links = [thread_link(threads[0])]
    yield Finding("slow_pool", summary, evidence, next=links, threads=threads, rank=Rank.FATAL, weight=3)
"""


def facts_of(threads):
    return Case(threads_only.session(threads)).facts


def with_rule(source, folder, *arguments):
    (folder / "rules").mkdir(exist_ok=True)
    (folder / "rules" / "mine.py").write_text(source)
    return shell(SAMPLE, "--plugin-dir", folder, *arguments)


@pytest.mark.parametrize(
    ("state", "methods", "activity"),
    [
        ("RUNNABLE", "shop.Till.add", "running"),
        ("BLOCKED", "shop.Till.add", "contending"),
        ("WAITING", "java.util.concurrent.locks.ReentrantLock.lock shop.Till.add", "contending"),
        ("WAITING", "java.util.concurrent.LinkedBlockingQueue.take shop.Worker.run", "idle"),
        ("WAITING", "java.lang.Object.wait shop.Pool.borrow", "borrowing"),
        ("WAITING", "java.lang.Object.wait shop.Till.add", "idle"),
        ("WAITING", "java.lang.Object.wait" + " shop.Till.add" * 6, "waiting"),
        ("TIMED_WAITING", "java.lang.Thread.sleep" + " shop.Till.add" * 6, "sleeping"),
    ],
)
def test_what_a_thread_does_follows_from_its_frames(state, methods, activity):
    facts = facts_of([thread("one", state, *([method, 1] for method in methods.split()))])
    assert list(facts.work.activities.values()) == [activity]


def test_deadlocked_threads_have_work_but_are_no_group_that_is_held_up():
    work = facts_of(DEADLOCKED).work
    assert {"auditor", "customer", "payer", "main"} == {each.name for each in work.working}
    assert work.held_up == []


def test_names_that_differ_only_in_serial_numbers_are_one_family():
    names = ["io-1", "io-22", "job-3f2a9c1b", "job-77aa01ff", "decade"]
    families = facts_of([thread(name, "WAITING", PARK) for name in names]).thread_families
    assert [(family.pattern.text, len(family.threads)) for family in families] == [
        ('like "io-N"', 2),
        ('like "job-N"', 2),
        ('like "decade"', 1),
    ]


def test_a_fact_is_computed_once_and_knows_whether_it_is_whole(monkeypatch):
    session = threads_only.session()
    facts, unwound = Case(session).facts, []
    assert facts.is_whole("deadlocks") and Case(session).facts.is_whole("work")
    monkeypatch.setattr(session.vm.threads, "frames", lambda one: unwound.append(session.problems.report("torn")) or [])
    assert not facts.is_whole("stacks") and not facts.is_whole("work") and facts.is_whole("deadlocks")
    assert len(unwound) == len(DEADLOCKED) - 1  # "auditor" and "customer" share a stack.
    with pytest.raises(Unsupported, match="has no record of the heap"):
        facts.is_whole("live_bytes")


def test_changes_are_by_key_and_leave_out_what_stayed():
    before = summed([("same", (1, 8)), ("grows", (1, 8)), ("grows", (1, 8)), ("goes", (1, 8))])
    after = {"same": (1, 8), "grows": (5, 40), "comes": (2, 16)}
    assert [(each.key, each.growth) for each in changes(before, after)] == [
        ("grows", (3, 24)),
        ("comes", (2, 16)),
        ("goes", (-1, -8)),
    ]


def test_summaries_of_two_dumps_differ_in_the_thread_that_moved():
    moved = [thread("renamed", "BLOCKED", ["bank.Audit.check", 31], wait=["blocked", ACCOUNT]), *HEALTHY[1:]]
    differences = changes(facts_of(HEALTHY).summary(), facts_of(moved).summary())
    assert [(each.key[:3], each.growth) for each in differences] == [
        (("thread", 11, "contending"), (1,)),
        (("thread", 11, "running"), (-1,)),
    ]


def test_data_prints_as_its_stand_in():
    query = sentence("{} of {}", Data("SELECT pin"), Data("alice", "a user"))
    assert (f"{query}", query.text) == ("(withheld) of a user", "SELECT pin of alice")
    assert "alice" not in repr(query)


def test_only_known_words_figures_and_code_stay():
    vocabulary = Vocabulary(lambda: ["shop.Till"])
    vocabulary.learn("waits at", [{"for": Data("alice", "somebody")}])
    text = 'somebody waits at shop.Till.pay(Till.java:3) for 1,024 "alice": 4111111111111111, 10.0.0.7.'
    assert vocabulary.censored(text).endswith('for 1,024 "(withheld)": (withheld), (withheld).')
    assert vocabulary.censored(text).startswith(text.partition('"')[0])


def test_a_careless_rule_cannot_show_data(tmp_path):
    def forms(options):
        line = f"!analyze {options} --overwrite --report {tmp_path}/page.html"
        answers = [with_rule(CARELESS, tmp_path, *flags, "-c", line) for flags in ([], ["--json"])]
        return [*(done.stdout + done.stderr for done in answers), (tmp_path / "page.html").read_text()]

    assert all("ring-0 serves customer-7" in form and "CUSTOMER-7" in form for form in forms(""))
    for form in forms("--no-data"):
        assert "(withheld) serves (withheld) in scenario." in form and "7 orders of (withheld)" in form
        assert not re.search("(?i)ring-0|customer-7", form)


def test_a_rule_as_the_first_manual_had_it(tmp_path):
    lines = ["!analyze", "!analyze --heap", "!analyze --heap --no-data"]
    done = with_rule(AS_FIRST_DOCUMENTED, tmp_path, "--json", *(word for line in lines for word in ("-c", line)))
    records = list(map(json.loads, done.stdout.splitlines()))
    shown, withheld = (record for record in records if record.get("cause") == "slow_pool")
    assert re.search(r"Not examined without --heap: [^.]*mine", done.stdout) and shown["command"] == 2
    assert shown["evidence"] == shown["threads"][:1] and withheld["evidence"] == ["unnamed"]
    assert re.fullmatch(r"thread #.* have 5000 tasks queued in a java.util.ArrayList.", withheld["summary"])


def test_a_rule_that_needs_no_such_fact_is_broken(tmp_path):
    done = with_rule('NEEDS = ["weather"]\ndef findings(case): return []', tmp_path, "-c", "!analyze")
    assert done.returncode == 4 and "it needs weather, which is no fact" in done.stderr


@pytest.mark.parametrize("name", Registry().extensions.rules())
def test_a_built_in_rule_declares_its_facts_and_reads_nothing_else(name):
    rule = Registry().extensions.rules()[name]
    source = rule.path.read_text()
    assert rule.needs and not re.search(r"session|from \.|\._\w", source)
    manual = (ROOT / "docs" / "plugins.md").read_text()
    assert [
        fact for fact in {*rule.needs, *re.findall(r"(?<!api\.)facts\.(\w+)", source)} if f"`{fact}" not in manual
    ] == []

"""Who is named as the owner of a leak, and whether a queue that fills the heap is a leak or a backlog."""

from pathlib import Path

import pytest

import ddrshell
from ddrshell.api import Case
from support.programs import program


def opened(kind, file):
    source, hprof = Path(__file__).with_name("Piles.java"), ["GC.heap_dump heap.hprof"] * (kind != "task")
    return ddrshell.open(program(source, 21, "-Xmx28m", "-XX:+UseG1GC", arguments=[kind], ask=hprof) / file)


def of_kind(session, line, kind):
    return [record for record in ddrshell.run(session, line) if record["kind"] == kind]


@pytest.mark.parametrize("file", ["core", "heap.hprof"])
def test_a_queue_is_a_backlog_only_if_something_consumes_it(file):
    listeners, inbox, outbox = of_kind(opened("queues", file), "!analyze --heap", "finding")
    assert listeners["cause"] == "heap_leak" and "under Piles$Registry.listeners" in listeners["summary"]
    assert listeners["classes"][0] == "Piles$Item"
    assert (inbox["cause"], inbox["threads"]) == ("queue_backlog", ["consumer"])
    # Only its code shows that the outbox has a consumer.
    cause, reason = ("queue_backlog", "Piles$Outbox.flush takes") if file == "core" else ("heap_leak", "has no code")
    assert outbox["cause"] == cause and reason in outbox["evidence"][-1]


@pytest.mark.parametrize("file", ["core", "heap.hprof"])
def test_every_command_names_the_root_that_would_still_keep_it(file):
    session = opened("lists", file)
    cached, local, of_thread = of_kind(session, "!analyze --heap", "finding")
    assert "under Piles$Cache.byUser" in cached["summary"] and "a local" not in str(cached)
    assert "a local of Piles.main" in local["evidence"][1] and ".threadLocals" in of_thread["evidence"][1]
    for line in ("!leaks", "!analyze --heap"):
        assert [leak["owner"] for leak in of_kind(session, line, "leak")] == ["Piles$Cache.byUser", None, None]
    steps = of_kind(session, '!rootpath Piles$Cache.byUser["alice"]', "path_step")
    assert steps[0]["thread"] is None and "static byUser" in [step["via"] for step in steps]


def test_a_leak_in_one_scheduled_task_is_no_backlog():
    assert [found["cause"] for found in of_kind(opened("task", "core"), "!analyze --heap", "finding")] == ["heap_leak"]


def test_an_unreadable_object_is_no_more_of_a_problem_without_data():
    session = opened("lists", "core")
    assert all("0x10" in Case(session, with_data=data).object(session.wrap(0x10)) for data in (True, False))


def test_no_data_words_a_thread_once_and_adds_no_problem():
    found = ddrshell.run(opened("lists", "core"), "!analyze --heap --no-data")
    assert "in thread #" in str(found) and "thread thread" not in str(found)
    assert not [record for record in found if record["kind"] == "problem"]

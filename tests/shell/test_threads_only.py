"""The prompt, pipes, completion and SQL on a dump that has threads, but no memory, classes or objects."""

import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from ddrshell.shell.completion import ShellCompleter
from ddrshell.shell.prompt import _greet
from support import threads_only
from support.sample import ask, dispatcher_for


@pytest.fixture(scope="module")
def session():
    return threads_only.session()


def test_the_prompt_greets(session, capsys):
    _greet(session)
    assert f"file {session.path}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("typed", "offers"),
    [
        ("!deadl", ["!deadlock"]),
        ("!stack pay", ["payer"]),
        ("!print bank.", []),
        ("!struct --as J", []),
        ("!sql FROM thr", ["thread_locals", "thread_sizes", "threads"]),
        ("!sql FROM frames WHERE meth", ["method"]),
    ],
)
def test_completion(typed, offers, session):
    completions = ShellCompleter(dispatcher_for(session)).get_completions(Document(typed), CompleteEvent())
    assert [completion.text for completion in completions] == offers


def test_a_thread_with_no_address_is_piped(session):
    answer = ask("!threads --state blocked | !stack", session=session, as_json=True)
    assert answer.status == 0, answer.out
    assert [record["thread"] for record in answer.records if record["kind"] == "frame"] == ["auditor", "customer"]


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("SELECT name, id, _address FROM Threads WHERE state = 'RUNNABLE'", [("main", 11, None)]),
        ("SELECT cpu_seconds, elapsed_seconds FROM threads WHERE name = 'auditor'", [(0.75, None)]),
        ("SELECT class, method, line FROM frames WHERE thread_name = 'auditor'", [("bank.Audit", "check", 31)]),
        (
            "SELECT thread_name, relation, owner_name FROM locks WHERE lock = 0xa0 ORDER BY 1",
            [("auditor", "blocked", "payer"), ("customer", "blocked", "payer"), ("payer", "holds", None)],
        ),
    ],
)
def test_the_tables_of_threads(query, rows, session):
    assert [tuple(row.values()) for row in session.sql.query(query)] == rows


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("!sql FROM objects", "has no record of"),
        ("!sql FROM HashMap", "has no record of loaded classes"),
        ("!sql SELECT _size FROM threads", "has no record of"),
        ("!nosuch", "there is no command"),
        ("help nosuch", "there is no command"),
    ],
)
def test_what_it_lacks_is_named(line, message, session):
    answer = ask(line, session=session)
    assert answer.status == 1 and message in answer.err


def test_an_export_has_the_tables_of_threads(session, tmp_path):
    answer = ask(f"!export {tmp_path}", session=session)
    assert answer.status == 0, answer.err
    assert {file.stem for file in tmp_path.iterdir()} == {"threads", "frames", "locks", "findings", "dump"}

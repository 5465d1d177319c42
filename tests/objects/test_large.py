"""A member of a large collection is found, and its start shown, without reading the rest."""

from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest

from ddrshell.model.objects import Objects
from ddrshell.plumbing.errors import ShellError
from support.programs import program
from support.running import session_of
from support.sample import ask

MEMBERS = {
    '"k0"': 0,
    '"k29999"': 29999,
    '"BBBBAaAaBB"': 19,
    "-7": "int",
    f"-{1 << 40}": "long",
    '"\u00e9\U0001f600"': "wide",
}


@pytest.fixture(scope="module", params=[8, 25])
def session(request):
    return session_of(program(Path(__file__).with_name("Large.java"), request.param))


@contextmanager
def reading_at_most(count):
    with patch.object(Objects, "read", autospec=True, side_effect=Objects.read) as read:
        yield
    assert read.call_count <= count


@pytest.mark.parametrize("name", ["hashed", "linked", "table", "concurrent", "guarded"])
def test_a_key_is_found_by_its_hash(session, name):
    with reading_at_most(600):
        assert {key: session.plain(session.value(f"Large.{name}[{key}]")) for key in MEMBERS} == MEMBERS
    with pytest.raises(ShellError, match=r'has no key "k30000" where a String or an integer would be; the rest'):
        session.value(f'Large.{name}["k30000"]')


def test_trees_and_lists(session):
    with reading_at_most(200):
        assert [session.plain(session.value(path)) for path in ('Large.sorted["k9999"]', "Large.list[29999]")] == [
            9999,
            -29999,
        ]
    assert session.plain(session.value('Large.reversed["k0"]')) == 0
    with pytest.raises(ShellError, match="has no element 30000"):
        session.value("Large.list[30000]")


def test_print_reads_little_more_than_it_shows(session):
    with reading_at_most(8000):
        assert "... 29,935 more (--all shows them)" in ask("!print Large.hashed", session=session).out
    assert len(ask("!print Large.list", session=session, as_json=True).records[0]["value"]) == 30_000


def test_print_does_not_believe_a_count_that_is_too_low(session):
    answer = ask(
        "!set Large.hashed.size 100", "!print Large.hashed", "!undo", "!print Large.concurrent", session=session
    )
    assert answer.status == 4 and "counts 100 members, but at least 1,101" in answer.err
    assert "... 29,935 more (--all shows them)" in answer.out

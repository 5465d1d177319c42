"""An answer is whole, or says that it is not."""

import json
from pathlib import Path

import pytest

from ddrshell.api.session import Session
from support.cores import core_of
from support.programs import program
from support.running import session_of
from support.sample import SAMPLE, TRUTH, ask, field_of, refusal


@pytest.fixture(scope="module")
def plenty():
    return program(Path(__file__).with_name("Plenty.java"), 17)


def counted(line, **options):
    (count,) = (found for found in ask(f"{line} | count", as_json=True, **options).records if found["kind"] == "count")
    return count["count"]


def damaged_thread():
    session = Session(SAMPLE)
    assert ask(f"!set JavaThread({session.thread('holder').address:#x})->_osthread 8", session=session).status == 0
    return session


def test_a_pipe_gets_rows_beyond_the_limit():
    assert "java.io.PrintStream" not in ask("!histogram").out
    assert "java.io.PrintStream" in ask("!histogram | grep java.io.PrintStream").out


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("!histogram", "class_count"),
        ("!strings", "duplicate"),
        ("!strings customer-", "string"),
        ("!dominators", "dominator"),
        ("!dominators --classes", "class_count"),
        ("!referrers java.lang.Object", "referrer"),
    ],
)
def test_a_limit_is_stated_in_json_and_lifted_by_a_file(line, kind, tmp_path):
    every = [found for found in ask(f"{line} --all", as_json=True).records if found["kind"] == kind]
    plain = ask(line, as_json=True).records
    shown = sum(found["kind"] == kind for found in plain)
    assert [found["omitted"] for found in plain if "omitted" in found] == [len(every) - shown]
    ask(f"{line} > {tmp_path / 'rows'}", as_json=True)
    written = map(json.loads, (tmp_path / "rows").read_text().splitlines())
    assert [found for found in written if found["kind"] == kind] == every


def test_a_sourced_file_inherits_the_redirection(tmp_path):
    (tmp_path / "commands").write_text("!histogram\n")
    ask(f"source {tmp_path / 'commands'} > {tmp_path / 'out'}")
    assert "java.io.PrintStream" in (tmp_path / "out").read_text()


def test_a_total_is_not_counted_or_sorted_as_a_row():
    assert counted("!histogram scenario.Order") == 1
    assert ask("!histogram | sort bytes", as_json=True).records[-1]["kind"] == "total"


def test_a_search_stops_only_where_it_is_asked_to():
    assert counted("!find customer-") >= TRUTH["instances"]["scenario.Order"]
    status, out, err = ask("!find customer- --limit 7 | count")
    assert (status, out) == (0, "7\n")
    assert "note: Stopped after 7 matches" in err


def test_every_string_is_counted(plenty):
    assert counted("!strings item-1* --live", session=session_of(plenty)) == 1 + 10 + 100 + 1000 + 1


def test_text_within_a_record_is_whole_in_a_pipe(plenty):
    session = session_of(plenty)
    assert "key499" not in ask("!print Plenty.map", session=session).out
    assert ask("!print Plenty.map | grep key499", session=session).out == '  "key499": 499\n'
    assert "item-10000" in ask("!elementinfo Plenty.items.elementData | grep [10000]", session=session).out
    blocked = ask("!elementinfo Plenty.gate | grep blocked", session=session).out
    assert all(f'"queued-{number}"' in blocked for number in range(1, 20))


def test_the_rest_of_a_long_value_is_counted_truly(plenty):
    session = session_of(plenty)
    assert "... 2,999,900 more" in ask("!print Plenty.bytes", session=session).out
    status, _, err = ask("!print Plenty.copies | grep y", session=session)
    assert status == 1
    assert "has 560,000,000 items" in err


def test_a_map_that_lost_a_member_says_so(plenty):
    session = Session(core_of(plenty))
    ask(f"!set Plenty.small.table[{ord('b') % 16}] null", session=session)
    status, out, err = ask("!print Plenty.small", session=session)
    assert (status, '"b"' in out) == (4, False)
    assert "counts 3 members, but only 2 are linked in" in err
    assert "only 2 are linked in" in ask('!print Plenty.small["b"]', session=session).err


def test_locks_that_were_not_looked_for_are_named(plenty):
    session = session_of(plenty)
    assert "--all-locks" in ask("!threadmonitors main", session=session).out
    assert ask("!threads | !threadmonitors | count", session=session).err.count("--all-locks") == 1
    held = field_of("!threadmonitors main --all-locks", "object", session=session)
    assert {hex(session.value(f"Plenty.{name}.sync").address) for name in ("first", "second")} <= set(held)


def test_json_is_valid_unicode_and_marks_the_loss(plenty):
    (thread,) = ask("!threads half", as_json=True, session=session_of(plenty)).records
    assert (thread["name"], thread["lone_surrogates"]) == ("half\ufffd", ["d800"])


@pytest.mark.parametrize("pipe", ["", " | sort", " | grep deadlock"])
def test_the_caveat_does_not_depend_on_the_pipe_or_on_earlier_commands(pipe):
    session = damaged_thread()
    for _ in range(2):
        status, out, _ = ask(f"!deadlock --without ring-0 --without juc-0 --queues 0{pipe}", session=session)
        assert status == 4
        assert "No deadlock would remain among the locks that could be read." in out


def test_a_partial_count_says_so():
    session = damaged_thread()
    assert ask("!threads | count", session=session).out.splitlines()[0].endswith(" (partial)")
    assert "among the threads and frames that could be read" in ask("!threads nobody", session=session).out
    assert "could be read" not in ask("!methods nothingSuch", session=session).out


@pytest.mark.parametrize(
    ("flag", "first", "last"), [("-A2", 0, 2), ("-A 2", 0, 2), ("+2", 0, 2), ("-iB1", -1, 0), ("-C1", -1, 1)]
)
def test_grep_keeps_context(flag, first, last):
    lines = ask("!stack hot-holder").out.splitlines()
    (at,) = (number for number, line in enumerate(lines) if "hotInner" in line)
    assert ask(f"!stack hot-holder | grep {flag} hotInner").out.splitlines() == lines[at + first : at + last + 1]


def test_grep_parts_runs_of_context_and_refuses_a_negative_one():
    assert "--" in ask("!stack --all | grep -A1 LockSupport.park").out.splitlines()
    assert "-1 lines" in refusal("!threads | grep -A -1 x")


def test_no_data_leaves_out_the_users_notes(tmp_path, monkeypatch):
    monkeypatch.setenv("DDRSHELL_NOTES", str(tmp_path))
    session = Session(SAMPLE)
    (leak, *_) = (found for found in ask("!analyze --heap", as_json=True).records if found["kind"] == "leak")
    assert ask(f"!note {leak['address']} an overdrawn account", session=session).status == 0
    for as_json in (False, True):
        assert "overdrawn" in ask("!analyze --heap", session=session, as_json=as_json).out
        assert "overdrawn" not in ask("!analyze --heap --no-data", session=session, as_json=as_json).out

"""Numbers and times in SQL's own types, and sizes. What is expected is what the program printed, or its source."""

from decimal import Decimal

import pytest

from ddrshell.api import ShellError
from support.ledger import answer, ledger, opened
from support.programs import printed
from support.sample import ask

pytestmark = pytest.mark.parametrize("file", ["core", "heap.hprof"])


@pytest.mark.parametrize(
    ("column", "kind", "shown", "parse"),
    [
        ("_number", "DECIMAL(38,6)", "{}", Decimal),
        ("_seconds", "DECIMAL(38,9)", "{}", Decimal),
        ("_instant", "TIMESTAMPTZ_NS", "epoch_ns({})", int),
        ("_datetime", "TIMESTAMP", "{}", str),
        ("_date", "DATE", "{}", str),
        ("_time", "TIME_NS", "{}", str),
    ],
)
def test_each_value_is_what_java_printed(column, kind, shown, parse, file):
    expected = {name: parse(text) for name, text in printed(ledger()).items() if name.startswith(f"{column} ")}
    path = f"value.{column}"
    rows, remarks = answer(f"SELECT name, typeof({path}), {shown.format(path)} FROM Held WHERE {path} NOTNULL", file)
    assert {name: parse(str(value)) for name, _, value in rows} == expected
    assert {row[1] for row in rows} == {kind}
    total = len(printed(ledger()))
    assert f"{path} is unknown, and so NULL, in {total - len(expected)} of the table's {total} rows" in remarks


def test_value_picks_the_type_if_there_is_only_one(file):
    query = "SELECT max(opened._value), max(due._value) - min(due._value), max(memo._value.length()) FROM Account"
    assert answer(query, file) == ([("1970-04-11 00:00:00+00", 91, 1000)], "")
    with pytest.raises(ShellError, match=r"several types; write value\._number or value\._seconds"):
        answer("SELECT value._value FROM Held", file)


def test_boxes_in_a_map_add_up(file):
    limits = opened(file).value("Ledger.limits").address
    rows, _ = answer(f"SELECT sum(value._number) FROM entries WHERE collection = {limits:#x}", file)
    assert rows == [(1000 + (1 << 40),)]


def test_a_long_beside_a_double_keeps_its_digits(file):
    assert answer("SELECT sum(value._value) FROM Mixed", file) == ([("9223372036854775807.5",)], "")


def test_what_a_type_cannot_hold_is_never_rounded(file):
    rows, remarks = answer("SELECT max(fine._value), min(day._value) FROM Far", file)
    assert rows == [("infinity", "-infinity")] and "infinity in 1 of the table's 2 rows" in remarks
    with pytest.raises(ShellError, match=r"huge\._value has a number that does not fit"):
        answer("SELECT sum(huge._value) FROM Far", file)
    assert answer("SELECT sum(huge._value) FROM Far WHERE length(huge._text) < 38", file) == ([(1,)], "")


def test_a_field_named_like_a_value_is_that_field(file):
    assert answer('SELECT _value, self._value FROM "Ledger$Header"', file) == ([("gzip", "gzip")], "")


def test_every_collection_has_a_size_and_the_others_are_counted(file):
    rows, remarks = answer("SELECT attributes.size, count(*) FROM Visit GROUP BY 1 ORDER BY 1", file)
    assert rows == [(2, 18), (None, 5)]  # One of these is null, which is no gap.
    assert "attributes.size is unknown, and so NULL, in 4 of the table's 23 rows" in remarks
    assert answer("SELECT count(*) FROM ConcurrentSkipListMap WHERE size = 2", file) == ([(1,)], "")
    assert answer("SELECT max(size) FROM ConcurrentSkipListMap JOIN collections USING (_address)", file)[0] == [(2,)]


def test_the_tables_of_collections_say_which_they_lack(file):
    rows, remarks = answer("SELECT size FROM collections WHERE _class LIKE 'Ledger$%'", file)
    assert rows == [(None,)] and "size is unknown, and so NULL, for" in remarks and "Ledger$OwnMap" in remarks
    assert "entries lacks the members of" in answer("SELECT count(*) FROM entries", file)[1]


@pytest.mark.parametrize("condition", ["attributes.size>1", "attributes.size*2>attributes.size"])
def test_a_condition_of_instances_counts_them_too(condition, file):
    shown = ask(f"!instances Ledger$Visit --where {condition} --count", session=opened(file)).out
    assert "Total: 18 objects" in shown and "is unknown for 4 objects" in shown


@pytest.mark.parametrize(
    ("path", "known", "reason"),
    [("attributes.port", 1, "21 of the table's 23 rows"), ("attributes['a']", 7, "could not be searched for 'a'")],
)
def test_rows_whose_objects_cannot_take_a_step_are_counted(path, known, reason, file):
    rows, remarks = answer(f"SELECT count({path}) FROM Visit", file)
    assert rows == [(known,)] and reason in remarks


def test_an_alias_in_group_by(file):
    assert answer("SELECT owner.port AS owner, count(*) FROM Account GROUP BY owner", file) == ([(47432, 3)], "")
    assert answer("SELECT amount._value AS amount FROM Account ORDER BY amount LIMIT 1", file) == ([(9.5,)], "")
    assert "not the alias" in answer("SELECT port // 10 AS port FROM Owner GROUP BY port", file)[1]
    assert answer("SELECT o.port AS port FROM Owner o GROUP BY port", file) == ([(47432,)], "")


def test_a_screen_gets_plain_digits_and_short_cells(file, tmp_path):
    query = "!sql SELECT owner.port, memo FROM Account LIMIT 1"
    shown = ask(query, session=opened(file)).out
    assert "     47432  xxx" in shown and "... (1,000 characters)" in shown and "x" * 201 not in shown
    ask(f"{query}; > {tmp_path}/all", session=opened(file))
    assert "x" * 1000 in (tmp_path / "all").read_text()
    assert ask(query, as_json=True, session=opened(file)).records[0]["row"]["memo"] == "x" * 1000

"""How `!sql` reads a line, what it refuses, and what it passes on."""

import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from ddrshell.api import Session
from ddrshell.shell.completion import ShellCompleter
from support.altered import altered
from support.programs import program
from support.running import records, session_of
from support.sample import SAMPLE, SPECIMEN, TRUTH, ask, dispatcher_for, refusal, sample_session


def values(line):
    answer = ask(line, as_json=True)
    assert answer.status == 0, answer.out
    return [list(record["row"].values()) for record in answer.records if record["kind"] == "sql_row"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("!sql SELECT 2 > 1, 'a' || 'b', 6 | 1, '| head; >'", [[True, "ab", 7, "| head; >"]]),
        ("SQL  select 0x10, '0x10';", [[16, "0x10"]]),
        ('!sql "SELECT 1 > 2"', [[False]]),
        ("!sql FROM range(5) | tail 2 | head 1", [[3]]),
        (
            "!sql SELECT 1.10, 0.1::FLOAT, 'nan'::DOUBLE, [1, 2], DATE '2020-01-02'",
            [[1.1, 0.1, "NaN", [1, 2], "2020-01-02"]],
        ),
        ("!sql WITH threads AS (SELECT 7 AS id) SELECT id FROM threads", [[7]]),
        ("!sql SELECT 1 AS a, 2 AS a", [[1, 2]]),
        ("!sql SELECT #2, name.upper() FROM threads WHERE state IS NOT NULL AND name = 'main'", [["main", "MAIN"]]),
        ("!sql SELECT count(*) FROM (FROM loaders WHERE _class LIKE '%App%' UNION ALL FROM loaders)", [[4]]),
        ("!sql SELECT _dominator._class, colour._text IS NULL FROM Specimen", [["java.lang.Class", False]]),
    ],
)
def test_a_line_is_sqls_up_to_its_end(line, expected):
    assert values(line) == expected


def test_an_address_pastes_back_and_pipes_on(tmp_path):
    ((address,),) = values("!sql SELECT _address FROM Specimen")
    assert values(f"!sql SELECT count FROM Specimen WHERE _address = {address}") == [
        [TRUTH[SPECIMEN]["values"][".count"]]
    ]
    assert TRUTH[SPECIMEN]["colour"] in ask("!sql SELECT 1, _address FROM Specimen | !print .colour").out
    assert ask(f"!sql SELECT _address FROM Specimen; > {tmp_path}/out").out == ""
    assert address in (tmp_path / "out").read_text()


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT colur FROM Specimen", "did you mean colour"),
        ("SELECT s.colur FROM Specimen s", "did you mean colour"),
        ("SELECT colour.nme FROM Specimen", "did you mean name"),
        ("SELECT count._size FROM Specimen", "count is a primitive"),
        ("SELECT name.length FROM threads", "holds no objects"),
        ('FROM "scenario.Ordr"', "did you mean scenario.Order"),
        ("FROM before.classes", "'!attach'"),
        ("FROM Unsafe", "pick one"),
        ("SELECT table.length FROM HashMap", "double quotes"),
        ("SELECT latin[1] FROM Specimen", "not an array or a collection"),
        ("WITH s AS (SELECT colour FROM Specimen) SELECT (SELECT colour.name FROM s) FROM Specimen", "error"),
        ("WITH s AS (FROM Specimen) SELECT _class FROM s", "select it in the subquery"),
        ("SELECT 1; SELECT 2", "only one query"),
        ("INSTALL httpfs", "only one query"),
        ("SET enable_external_access = true", "only one query"),
        ("SELECT " + "(" * 5000 + "1" + ")" * 5000, "error"),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_query_is_refused(query, message):
    assert message in refusal(f"!sql {query}")


def test_a_query_reaches_no_file_and_no_extension(tmp_path):
    (tmp_path / "own.csv").write_text("a\n1\n")
    assert "disabled" in refusal(f"!sql FROM read_csv('{tmp_path}/own.csv')")
    settings = ("enable_external_access", "autoinstall_known_extensions", "autoload_known_extensions")
    assert values("!sql SELECT " + ", ".join(f"current_setting('{name}')" for name in settings)) == [[False] * 3]


def test_duckdb_is_imported_only_by_a_query():
    code = (
        "import sys, ddrshell; ddrshell.run(ddrshell.open(sys.argv[1]), '!histogram'); print('duckdb' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, SAMPLE], capture_output=True, text=True).stdout == "False\n"


def test_odd_names_stay_names():
    folder = program(Path(__file__).with_name("Odd.java"), 17)
    lines = [
        '!sql SELECT id, "ID", "_address:2", "select", "$", half FROM "Odd$table"',
        '!sql SELECT value._text FROM "Odd$Mixed" ORDER BY 1',
    ]
    found = [list(record["row"].values()) for record in records(folder, *lines, kind="sql_row")]
    assert found == [[1, 2, 3, 4, "'; DROP TABLE t; --", "a\ufffd"], ["7"], ["7.5"], ["seven"], [None]]


def test_a_broken_reference_is_null_and_a_problem(tmp_path):
    slot = session_of("8-g1-ask").value(SPECIMEN).field_slot("latin").address
    found = records(altered("8-g1-ask", tmp_path, {slot: b"\x09\0\0\0"}), "!sql SELECT latin FROM Specimen", status=4)
    assert [record["row"] for record in found if record["kind"] == "sql_row"] == [{"latin": None}]
    assert any("latin is NULL in 1 row" in record.get("message", "") for record in found)


def test_a_query_sees_what_was_set():
    try:
        assert ask(f"!set {SPECIMEN}.count 7").status == 0
        assert values("!sql SELECT count FROM Specimen") == [[7]]
    finally:
        sample_session().undo()


def test_an_export_has_the_findings_and_replaces_nothing_unasked(tmp_path):
    assert ask(f"!export {tmp_path} int[] --without refs").status == 0
    causes = duckdb.sql(f"SELECT cause FROM '{tmp_path}/findings.parquet' JOIN '{tmp_path}/dump.parquet' USING (_dump)")
    assert causes.fetchall() == [("deadlock",)] * len(TRUTH["deadlocks"])
    assert (tmp_path / "int%5B%5D.parquet").exists() and not (tmp_path / "refs.parquet").exists()
    assert "add --overwrite" in refusal(f"!export {tmp_path}")


def test_what_is_written_after_a_set_says_so(tmp_path):
    without = " ".join(f"--without {table}" for table in sample_session().sql.tables if table != "loaders")
    assert ask(f"!export {tmp_path}/real {without}").status == 0
    try:
        lines = f"!set {SPECIMEN}.count 7", f"!export {tmp_path}/set {without}", f"!analyze --report {tmp_path}/page"
        assert ask(*lines).status == 0
        assert ask("!sql SELECT 1", as_json=True).records[0]["altered"]
    finally:
        sample_session().undo()
    query = f"SELECT altered, changes, left_out, _dump FROM '{tmp_path}/*/dump.parquet' ORDER BY 1"
    real, changed = duckdb.sql(query).fetchall()
    assert real[:2] == (False, "") and "refs" in real[2].split()
    assert changed[:2] == (True, f"{SPECIMEN}.count: {TRUTH[SPECIMEN]['values']['.count']} -> 7")
    assert (
        duckdb.sql(f"SELECT DISTINCT _dump FROM '{tmp_path}/set/*.parquet'").fetchall() == [changed[3:]] != [real[3:]]
    )
    assert "altered by !set" in (tmp_path / "page").read_text()


@pytest.mark.parametrize(
    ("before", "after", "offered"),
    [
        ("!sql SELECT * FROM coll", "", "collections"),
        ("!sql FROM Speci", "", "Specimen"),
        ('!sql FROM "scenario.Or', "", '"scenario.Order"'),
        ("!sql SELECT cust", ' FROM "scenario.Order"', "customer"),
        ("!sql FROM HashMap m WHERE size > 1 OR 'a' || m.tab", "", '"table"'),
        ("!sql FROM Specimen WHERE colour.na", "", "name"),
        ("!sql FROM entries WHERE key._t", "", "_text"),
        ("!sql FROM threads | !sta", "", "!stack"),
    ],
)
def test_tab_completes_tables_and_columns(before, after, offered):
    found = ShellCompleter(dispatcher_for()).get_completions(Document(before + after, len(before)), CompleteEvent())
    assert offered in [completion.text for completion in found]


def test_an_address_is_not_left_to_pass_for_a_value():
    assert "it is compared with 5; write value._" in refusal("!sql SELECT count(*) FROM entries WHERE value = 5")
    assert "Garbage" in ask("!sql SELECT sum(_retained), count(*) FROM String", session=session_of("8-g1-ask")).out


def test_no_address_is_piped_from_a_second_dump():
    answer = ask(f"!attach {SAMPLE}", "!sql SELECT _address FROM other.Specimen | !print", session=Session(SAMPLE))
    assert answer.status == 1 and "no address" in answer.err

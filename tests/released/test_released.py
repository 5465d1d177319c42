"""What a release offered still works. Each folder here was written by the release that it is named for.

`interface.json` has what it added: its commands' options, the fields and types of the records that it gave on the
sample core, its Python names, and the columns of its SQL tables. The other files are its notes on the sample core, the
manifest of a pack, and an export of a few small tables.
"""

import json
import shutil
import tarfile
from pathlib import Path

import duckdb
import pytest
import zstandard

import ddrshell
import ddrshell.api
from ddrshell.analysis.sql.names import identifier
from ddrshell.shell.registry import Registry
from support.running import shell
from support.sample import SAMPLE, ask, sample_session

RELEASE = Path(__file__).with_name("6a66760")
EXPORT = Path(__file__).with_name("a26f85d") / "export"
INTERFACES = [json.loads(file.read_text()) for file in sorted(Path(__file__).parent.glob("*/interface.json"))]
NOTES = RELEASE / "d2deba5e298f9e881a06a31f8e394e91.json"  # named by the sample core's identity
TYPES = {"text": str, "number": int | float, "boolean": bool, "list": list, "object": dict, None: object}
FLAGS = "-c -f --command --file --json --echo --plugin-dir --java-home --sysroot --ddr-blob --version -version"
FLAGS += " -core -zip -cmdfile -outfile -append -overwrite"


def promised(part):
    """The names and contents of that part of every release's interface."""
    return [item for interface in INTERFACES for item in interface.get(part, {}).items()]


def test_commands_and_options():
    now = {command.name: {option.flag for option in command.options} for command in Registry()}
    assert {name: set(flags) - now[name] for name, flags in promised("options") if set(flags) - now[name]} == {}
    assert set(FLAGS.split()) <= set(shell("--help").stdout.replace(",", " ").split())


@pytest.mark.parametrize("line", dict(promised("records")))
def test_records_keep_their_fields(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answer = ask(line, as_json=True)
    assert answer.status == 0, answer.out[-300:]
    for kind, fields in (item for each, kinds in promised("records") if each == line for item in kinds.items()):
        found = [record for record in answer.records if record["kind"] == kind]
        for name, wanted in fields.items():
            values = [record[name] for record in found if name in record]
            assert values, (kind, name)
            assert wanted is None or any(isinstance(value, TYPES[wanted]) for value in values), (kind, name)


def test_python_names():
    session = ddrshell.open(SAMPLE, java_home=None, sysroot=None, ddr_blob=None)
    specimen, thread = session.value("scenario.Stage.specimen"), session.thread("holder")
    (frame, *_), java_class = session.frames(thread), specimen.java_class
    examples = [session, specimen, thread, frame, java_class, frame.method, java_class.instance_fields[0]]
    for name, members in promised("python"):
        public = getattr(ddrshell.api, name)
        assert [m for m in members if not hasattr(next(e for e in examples if isinstance(e, public)), m)] == [], name


def test_sql_columns_keep_their_order_and_types():
    for table, columns in promised("sql"):
        now = [(row["column_name"], row["column_type"]) for row in sample_session().sql.query(f"DESCRIBE {table}")]
        assert now[: len(columns)] == list(columns.items()), table


def test_an_export_reads_as_one_with_a_new_one(tmp_path):
    shutil.copytree(EXPORT, tmp_path / "old")
    without = " ".join(f"--without {table}" for table in sample_session().sql.tables if table != "loaders")
    assert ask(f"!export {tmp_path}/new scenario.Specimen {without}").status == 0
    compared = {"dump": "_dump, format, vm, java_version, pid, partial", "findings": "_dump, rank, cause, threads"}
    compared |= {"loaders": "*", "scenario.Specimen": "*"}
    for table, columns in compared.items():
        old, new = (duckdb.read_parquet(str(tmp_path / age / f"{table}.parquet")) for age in ("old", "new"))
        assert old.types == new.select(*map(identifier, old.columns)).types, table
        both = duckdb.sql(f"SELECT {columns} FROM '{tmp_path}/*/{table}.parquet'").fetchall()
        assert sorted(both, key=str) == sorted(2 * old.select(columns).fetchall(), key=str), table


def texts_of_notes(dump):
    found = ddrshell.run(ddrshell.open(dump), "!note")
    return sorted(record["text"] for record in found if "text" in record)


def test_notes(tmp_path, monkeypatch):
    monkeypatch.setenv("DDRSHELL_NOTES", str(tmp_path))
    shutil.copy(NOTES, tmp_path)
    assert texts_of_notes(SAMPLE) == ["a field", "the one to look at"]


def test_a_pack(tmp_path):
    """It is put together here as the release did, but without the C library's files, which the sample can spare."""
    members = {"ddrshell-pack.json": RELEASE / "ddrshell-pack.json", "notes.json": NOTES}
    with zstandard.open(tmp_path / "case", "wb") as file, tarfile.open(fileobj=file, mode="w|") as archive:
        for name, source in (members | {"core": sample_session().core.plain_path}).items():
            archive.add(source, name)
    assert texts_of_notes(tmp_path / "case") == ["a field", "the one to look at"]

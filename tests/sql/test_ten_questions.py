"""The guides' queries, against what the Tomcat in the dump printed."""

import re

import duckdb
import pytest

from support.cores import core_of, folder_of
from support.programs import printed
from support.running import records
from support.store import GUIDES, LINES, answers, as_java, check_answers, store


@pytest.mark.parametrize("file", ["core", "heap.hprof"])
def test_each_answer_is_what_the_application_wrote_down(file, tmp_path):
    (tmp_path / "earlier.core").symlink_to(store(20) / file)
    found, truth = answers(store() / file, LINES, cwd=tmp_path), printed(store())
    *nine, _, grown = found
    check_answers(nine, truth, has_locks=file == "core")
    assert grown == [("Store$Order", int(truth["orders"]) - int(printed(store(20))["orders"])), ("Store$Cart", 100)]


def test_the_questions_to_tomcat_itself_work_on_openj9():
    name = "j9-11-tomcat-aot"
    found = answers(core_of(name), LINES[:7])
    users, largest, _, _, _, serving, blocked = found
    assert sum(count for _, count in users) >= len(largest) == 10
    javacore = (folder_of(name) / "javacore.txt").read_text(errors="replace")
    assert serving and all(uri == "/shop" and f'"{thread}"' in javacore for uri, thread in serving if thread)
    assert blocked and all(f"Blocked on: {row[0].replace('.', '/')}@" in javacore for row in blocked)


def test_two_exports_read_as_one_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, folder in enumerate([store(), store(20)]):
        exported = records(folder, f"!export fleet/web-{number} Store$Order", kind="exported")
        assert all((tmp_path / table["path"]).stat().st_mode & 0o077 == 0 for table in exported)
    found = duckdb.sql(re.search(r"```sql\n(.*?)```", (GUIDES / "fleet.md").read_text(), re.DOTALL)[1]).fetchall()
    totals = "SELECT status_text, sum(total_text::DECIMAL(9, 2)) FROM 'fleet/web-0/Store$Order.parquet' GROUP BY 1"
    assert as_java(duckdb.sql(totals).fetchall()) == printed(store())["totals"]
    for folder in (store(), store(20)):
        assert as_java(row[1:] for row in found if row[0] == str(folder / "core")) == printed(folder)["countries"]


def test_objects_sort_by_a_decimal_and_past_a_null():
    *_, highest = records(store(), "!instances Store$Order | sort .total | !print .total", kind="value")
    assert highest["readable"] == "128.98"  # 995 + 100 * 119 + 3 cents
    assert len(records(store(), "!instances org.apache.coyote.Request | sort .serverNameMB.strValue.length")) > 1

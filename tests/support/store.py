"""Cores of a Tomcat with sessions, and the guide's questions to it."""

import json
import re

from support.cores import ROOT
from support.programs import program
from support.running import shell

SOURCE, JARS = ROOT / "tests" / "sql" / "Store.java", ("tomcat10-embed-core", "tomcat10-annotations-api")
GUIDES = ROOT / "docs" / "guides"
LINES = re.findall(r"^ddr> (.*)", (GUIDES / "ten-questions.md").read_text(), re.MULTILINE)


def store(sessions=120):
    """The folder also has an HPROF file of the same moment."""
    return program(SOURCE, 17, "-Xss512k", arguments=[str(sessions)], jars=JARS, ask=["GC.heap_dump heap.hprof"])


def answers(dump, lines, **options):
    done = shell(dump, "--json", input="\n".join(lines), **options)
    assert done.returncode == 0, done.stdout[-1000:]
    found = [record for record in map(json.loads, done.stdout.splitlines()) if record["kind"] == "sql_row"]
    return [[tuple(r["row"].values()) for r in found if r["command"] == number + 1] for number in range(len(lines))]


def as_java(rows):
    return "{" + ", ".join(f"{key}={value}" for key, value, *_ in sorted(rows)) + "}"


def check_answers(found, truth, has_locks=True):
    """The guide's first nine answers, which need no second dump."""
    users, largest, immortal, attributes, maps, serving, blocked, totals, countries = found
    assert (as_java(users), as_java(attributes)) == (truth["users"], truth["attributes"])
    assert f"[{', '.join(row[1] for row in largest)}]" == truth["largest"]
    assert {row[1] for row in immortal} == set(truth["immortal"][1:-1].split(", "))
    assert [row[1:] for row in maps] == [(left, 4096 << left) for left in (3, 2, 1)]
    assert (as_java(serving), as_java(countries)) == (truth["serving"], truth["countries"])
    assert blocked == ([("Store$Stock", "main", "reserve", 4)] if has_locks else [])
    assert as_java((status, f"{total:.2f}") for status, total in totals) == truth["totals"]

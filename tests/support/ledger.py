"""A core and an HPROF file of a program with numbers, times and collections, and queries on them."""

from functools import cache

from ddrshell.api import Session
from support.cores import ROOT
from support.programs import program


def ledger():
    return program(ROOT / "tests" / "sql" / "Ledger.java", 21, ask=["GC.heap_dump heap.hprof"])


@cache
def opened(file):
    return Session(ledger() / file)


def answer(query, file="core"):
    """The rows, and the remarks but that on garbage."""
    session = opened(file)
    rows = session.sql.query(query)
    found = [tuple(row.values()) for row in rows]
    assert not session.problems.drain()
    return found, " ".join(remark for remark in rows.remarks if not remark.startswith("Garbage"))

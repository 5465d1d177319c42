"""Dumps of Wasteful.java, which the tests of `!waste` and its page of the manual share."""

from support.cores import ROOT
from support.programs import program


def wasteful(jdk=25, sessions=5000):
    source = ROOT / "tests" / "heap" / "Wasteful.java"
    return program(source, jdk, "-XX:+UseG1GC", arguments=[str(sessions)], ask=["GC.heap_dump heap.hprof"])

"""Cores of a Tomcat with sessions, each with an HPROF file of the same moment."""

from support.cores import ROOT
from support.programs import program


def store(sessions=120):
    jars = ("tomcat10-embed-core", "tomcat10-annotations-api")
    source, ask = ROOT / "tests" / "sql" / "Store.java", ["GC.heap_dump heap.hprof"]
    return program(source, 17, "-Xss512k", arguments=[str(sessions)], jars=jars, ask=ask)

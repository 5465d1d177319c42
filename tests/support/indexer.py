"""Cores of javac, holding the syntax trees of a part of the JDK's source."""

from support.cores import ROOT
from support.programs import program

OPTIONS = ("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xss1m", "-Xmx64m")


def indexer(folder="java.base/java/util"):
    return program(ROOT / "tests" / "heap" / "Indexer.java", 25, *OPTIONS, arguments=[folder])

"""Cores of Values.java, which several test files share."""

from support.cores import ROOT
from support.programs import program

JDKS = (8, 25)
OPTIONS = ("-XX:+UseSerialGC", "-XX:MaxHeapFreeRatio=71", "-XX:ErrorFile=some.log", "-Dchanged=before")
OPTIONS += ("-Duser.timezone=UTC",)  # Otherwise jcmd sets it, just after it has copied the properties.
QUESTIONS = ("VM.flags -all", "VM.system_properties")


def values_core(jdk):
    return program(ROOT / "tests" / "hotspot" / "Values.java", jdk, *OPTIONS, ask=QUESTIONS)

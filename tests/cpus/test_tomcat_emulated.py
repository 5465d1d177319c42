"""Tomcat on other CPUs, against what the application wrote down."""

import pytest

from support.cores import wide
from support.emulated import CPUS, emulated
from support.programs import printed
from support.running import records
from support.store import JARS, LINES, SOURCE, answers, check_answers


@pytest.mark.parametrize("name", wide(*(f"{cpu}-17-g1" for cpu in CPUS)))
def test_a_tomcat_gives_its_answers_with_no_problem(name):
    folder = emulated(name, "-Xmx200m", source=SOURCE, arguments=("120",), jars=JARS)
    check_answers(answers(folder / "core", LINES[:9]), printed(folder, "threads.txt"))
    found = records(folder, "!analyze --heap", "!stack --all", "!roots", "!heap", "!memory", "!threadmonitors")
    assert [record for record in found if record["kind"] in ("problem", "error", "heap_fault")] == []

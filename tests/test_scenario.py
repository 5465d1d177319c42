"""Every answer on every real core, against the scenario's truth."""

import pytest

from support.cores import folder_of
from support.matrix import ALL_CORES, SURVEY, topics_of
from support.running import records
from support.scenario import check_scenario


@pytest.mark.parametrize("name", ALL_CORES)
def test_answers_match_the_truth(name):
    check_scenario(folder_of(name), topics_of(name))


@pytest.mark.parametrize("name", ALL_CORES)
def test_a_healthy_dump_has_no_problem(name):
    found = records(name, *SURVEY)
    assert [record for record in found if record["kind"] in ("problem", "error", "heap_fault")] == []
    assert {record["command"] for record in found} == set(range(1, len(SURVEY) + 1))

"""A cached answer keeps its problems."""

import pytest

from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problem, Problems, remembered


class Walk:
    def __init__(self):
        self.problems = Problems()

    @remembered
    def run(self, fails):
        self.problems.report("a link is broken", 0x10)
        if fails:
            raise Damaged("nothing is left")


def test_a_remembered_answer_reports_its_problems_each_time():
    walk = Walk()
    for _ in range(2):
        walk.run(False)
        assert walk.problems.drain() == [Problem("a link is broken", 0x10)]


def test_the_problems_before_a_failure_are_not_lost():
    walk = Walk()
    with pytest.raises(Damaged):
        walk.run(True)
    assert walk.problems.drain() == [Problem("a link is broken", 0x10)]

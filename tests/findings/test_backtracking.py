"""The steps of a match grow as the theory of backtracking says: with the input, its square, or a power of two."""

import pytest

from ddrshell.javalib.backtracking import steps_of
from ddrshell.javalib.matchers import Attempt


def growth(pattern, unit, end, length, **options):
    """Return by what factor the steps grow when the input doubles."""
    shorter, longer = (steps_of(Attempt(pattern, unit * n + end, **options)) for n in (length, 2 * length))
    return longer / shorter


@pytest.mark.parametrize(
    ("pattern", "end", "length", "factor"),
    [
        ("a+", "!", 100, 2),
        ("(a+)+", "", 100, 2),  # It matches at the first try.
        ("a*a*", "!", 100, 4),
        ("a*a*a*", "!", 100, 8),
        ("(a+)+", "!", 20, 2**20),
        ("(a|a)*", "!", 20, 2**20),
        ("a*a*", "!", 50_000, 4),  # extrapolated
    ],
)
def test_steps_grow_with_the_ambiguity_of_the_pattern(pattern, end, length, factor):
    assert growth(pattern, "a", end, length) == pytest.approx(factor, rel=0.15)


def test_a_search_tries_every_start():
    assert growth(r"\s+$", " ", "x", 100, is_search=True, is_whole=False) == pytest.approx(4, rel=0.15)


def test_a_group_that_remembers_its_failures_is_not_exponential():
    assert growth("(a+)+", "a", "!", 20, remembers=True) < 5


@pytest.mark.parametrize("pattern", ["(?=a)a+", "a++", "(a", "a)", "(" * 100 + "a" + ")" * 100, "(a{999}){999}"])
def test_what_cannot_be_counted_is_unknown(pattern):
    assert steps_of(Attempt(pattern, "aaaa")) is None

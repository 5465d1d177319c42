"""Paces, busy loops and growth on plain data, each beside its healthy twin."""

import pytest

from ddrshell.analysis.facts.growth import Growth, growth_of, live_growth_in_looks
from ddrshell.analysis.facts.loops import loops_of
from ddrshell.analysis.facts.progress import progress_in_dumps
from ddrshell.model.classes import NamedMethod
from ddrshell.model.threads import JavaThread, NamedFrame
from ddrshell.target.readings import Look, Readings, ThreadReading, decoded, encoded
from support import threads_only

OWN = ["shop.Job.run"]
IN_MAP = ["java.util.HashMap.getNode", *OWN]
SORTING = ["java.util.DualPivotQuicksort.sort", *OWN]
NESTED = ["java.util.regex.Pattern$Loop.match", "java.util.regex.Pattern$CharPropertyGreedy.match"] * 8 + OWN
LONG_INPUT = ["java.util.regex.Pattern$Loop.match", "java.util.regex.Pattern$Branch.match"] * 40 + OWN
PARKED = ["java.util.concurrent.locks.LockSupport.park", *OWN]


def stacks(cpu, *all_methods):
    def frame(name):
        owner, _, method = name.rpartition(".")
        return NamedFrame(METHODS.setdefault(name, NamedMethod(threads_only.KIND, owner, method, "A.java")), "unknown")

    def thread(number, methods):
        state = "WAITING" if methods is PARKED else "RUNNABLE"
        return JavaThread(f"t{number}", 0, 0, number, None, state, False, cpu_seconds=cpu)

    return {thread(number, methods): list(map(frame, methods)) for number, methods in enumerate(all_methods, 1)}


METHODS = {}


def proofs(*dumps):
    progress = progress_in_dumps([(each, len(dumps) - at) for at, each in enumerate(dumps, 1)], ())
    return [loop.proof for loop in loops_of(threads_only.session(threads_only.HEALTHY).vm, dumps[-1], progress)]


@pytest.mark.parametrize(
    ("cpu", "places", "pace"),
    [
        (1, [OWN] * 3, "spinning"),
        (1, [OWN] * 2, "working"),
        (1, [OWN, ["shop.Job.step", *OWN], OWN], "working"),
        (1, [SORTING] * 3, "working"),
        (1, [NESTED] * 2, "spinning"),
        (1, [LONG_INPUT] * 3, "working"),
        (0, [PARKED] * 2, "stuck"),
        (0.001, [PARKED] * 2, "slow"),
    ],
)
def test_a_series_tells_the_pace(cpu, places, pace):
    series = [(stacks(cpu * at, place), len(places) - at) for at, place in enumerate(places, 1)]
    assert [each.pace for each in progress_in_dumps(series, ()).values()] == [pace]


def test_one_moment_decides_only_where_no_thread_would_linger():
    assert proofs(stacks(5, NESTED)) == proofs(stacks(None, *[NESTED] * 3)) == proofs(stacks(5, *[IN_MAP] * 3))
    assert proofs(stacks(5, NESTED)) == ["moment"]
    assert proofs(stacks(5, OWN)) == proofs(stacks(5, LONG_INPUT)) == proofs(stacks(5, IN_MAP)) == [None]
    assert proofs(stacks(5, SORTING)) == proofs(stacks(0.1, OWN)) == []


def test_a_place_that_other_threads_pass_proves_nothing():
    stepping = ["shop.Job.step", *OWN]
    assert proofs(*(stacks(at, IN_MAP) for at in range(3))) == ["time"]
    assert proofs(stacks(0, IN_MAP, OWN), stacks(1, IN_MAP, stepping), stacks(2, IN_MAP, OWN)) == [None]


def test_growth_has_a_rate_and_an_end():
    growth = growth_of([(100, 20), (None, 15), (200, 10), (300, 0)], 1000)
    assert (growth.is_steady, growth.rate, growth.seconds_left) == (True, 10, 70)
    assert not any(Growth(sizes, 1).is_steady for sizes in ([1, 3, 2, 4], [1, 5, 5], [1, 1, 1, 2]))


def test_only_the_collections_between_the_looks_show_growth():
    def looks(*rows):
        names = "sun.gc.collector.0.invocations", "sun.gc.generation.1.space.0.used"
        return [Look(at, {}, 0, 0, dict(zip(names, row, strict=True))) for at, row in enumerate(rows)]

    assert live_growth_in_looks(looks((1, 10), (2, 50), (3, 60)), 65, 100).amount == 15
    assert live_growth_in_looks(looks((1, 10), (2, 50), (3, 50)), 65, 100) is None
    assert live_growth_in_looks(looks((1, 10), (1, 10), (1, 10)), 65, 100) is None


def test_readings_survive_their_note_and_a_damaged_note_is_refused():
    readings = Readings(
        {"fd": "0\t/dev/null\n"}, [Look(1.5, {7: ThreadReading(1, 2, 3, True, [4], 8, "ff")}, 5, 6, {})]
    )
    assert decoded(encoded(readings).decode()) == readings
    for text in ("", "[1,2]", "[{},[[NaN,{},0,0,{}]]]", '[{},[[0,{"x":[]},0,0,{}]]]', "[" * 100_000):
        with pytest.raises(ValueError):
            decoded(text)

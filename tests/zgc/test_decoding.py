"""Properties of the pointer layouts, against an encoder that shares nothing with them."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ddrshell.analysis.zgc import pointer_types as kinds
from ddrshell.analysis.zgc.candidates import Given
from ddrshell.analysis.zgc.decoding import read
from ddrshell.analysis.zgc.without_dump import weigh
from ddrshell.model.zgc.layouts import Generational, Legacy
from ddrshell.plumbing.errors import ShellError

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)
MB = 1 << 20
BASES = st.sampled_from([1 << 42, 1 << 43, 1 << 44])
OFFSETS = st.integers(0, (1 << 39) - 1).map(lambda place: place * 8)
WORDS = st.integers(0, 64).flatmap(lambda bits: st.integers(0, (1 << bits) - 1))
MARKS = st.tuples(
    st.sampled_from([0x400, 0x800, 0x40, 0x80]), st.sampled_from([0x100, 0x200]), st.sampled_from([0x10, 0x20, 0x30])
).map(sum)
SMALL = Generational(1 << 42, 1024 * MB, 64 * MB, good=0x4910)
LAYOUTS = st.sampled_from(
    [SMALL, replace(SMALL, good=0xB910, cpu="aarch64"), Legacy(1 << 42, 1 << 42, 64 * MB, 1 << 44)]
)


def encode(address, epoch, marks, aarch64):
    if aarch64:
        return address << 16 | 0xF000 ^ 0x1000 << epoch | marks
    return address << 13 + epoch | 0x1000 << epoch | marks


@seeded
@given(BASES, OFFSETS, st.integers(0, 3), MARKS, st.booleans())
def test_a_valid_pointer_is_sound_with_nothing_given(base, offset, epoch, marks, aarch64):
    word = encode(base + offset, epoch, marks, aarch64)
    reading = weigh(Given(), word, to="zaddress_unsafe").likeliest
    assert (reading.possible, reading.verdict, reading.offset) == (["zpointer"], "sound", offset)
    assert reading.conversion.value == base + offset


@seeded
@given(OFFSETS, st.integers(0, 3), MARKS, st.booleans(), st.integers(0, 15))
def test_a_flipped_colour_bit_is_a_broken_colour(offset, epoch, marks, aarch64, bit):
    word = encode((1 << 42) + offset, epoch, marks, aarch64) ^ 1 << bit
    reading = read(Generational(1 << 42, 1 << 42, 1 << 42, cpu="aarch64" if aarch64 else "x86"), word, "zpointer")
    still_remembered = bit in (4, 5) and word & 0x30
    assert (reading.verdict, reading.offset) == ("sound" if still_remembered else "broken colour", offset)


@pytest.mark.parametrize("aarch64", [False, True])
def test_exactly_96_colours_are_valid(aarch64):
    layout = replace(SMALL, cpu="aarch64" if aarch64 else "x86")
    assert sum(not any(layout.colour_violations(colour)) for colour in range(1 << 16)) == 4 * 4 * 2 * 3


@seeded
@given(BASES, OFFSETS, st.integers(0, 15))
def test_a_legacy_pointer_has_one_view_and_may_be_finalizable(base, offset, colour):
    word = colour * base + offset
    reading = read(Legacy(base, base, base), word, "zpointer", slot=8)
    assert reading.verdict == ("sound" if colour in (1, 2, 4, 9, 10, 12) or not word else "broken colour")


@seeded
@given(LAYOUTS, WORDS, st.sampled_from([None, *kinds.KINDS]), st.sampled_from([None, *kinds.KINDS]))
def test_every_failed_check_gives_the_value_and_decides_the_judgement(layout, word, kind, to):
    try:
        reading = read(layout, word, kind, to=to)
    except ShellError as error:
        assert "does not convert" in str(error)
        return
    assert all(f"{word:#018x}" in message for message in reading.violations)
    assert (reading.verdict == "sound") == (not reading.violations)
    if to and not reading.violations:
        assert not kinds.violations(layout, to, reading.conversion.value)


@seeded
@given(
    LAYOUTS, st.integers(0, 128 * MB - 1), st.permutations(["zpointer", "zaddress", "zaddress_unsafe", "zoffset_end"])
)
def test_conversions_come_back_to_the_offset(layout, place, path):
    kind, value = "zoffset", place * 8
    for target in [*path, "zoffset"]:
        kind, value, violations = kinds.convert(layout, kind, value, target)
        assert not violations
    assert value == place * 8


@pytest.mark.parametrize(
    ("kind", "limit"), [("zoffset", 1024 * MB), ("zbacking_offset", 64 * MB), ("zbacking_index", 32)]
)
def test_only_an_end_may_equal_the_maximum(kind, limit):
    end = f"{kind}_end"
    assert not kinds.violations(SMALL, kind, limit - 1) + kinds.violations(SMALL, end, limit)
    for refusal, value in (
        (kinds.violations(SMALL, kind, limit), limit),
        (kinds.violations(SMALL, end, limit + 1), limit + 1),
        (kinds.convert(SMALL, end, limit, kind).violations, limit),
    ):
        (message,) = refusal
        assert message.startswith(f"{value:#018x}") and message.endswith(f"maximum {limit:#018x}")


def test_only_whole_granules_have_an_index():
    assert kinds.convert(SMALL, "zbacking_offset", 6 * MB, "zbacking_index").value == 3
    assert kinds.convert(SMALL, "zbacking_index_end", 32, "zbacking_offset_end").value == 64 * MB
    refused = kinds.convert(SMALL, "zbacking_offset", 6 * MB + 8, "zbacking_index")
    assert refused.value is None and "granule size 0x0000000000200000" in refused.violations[0]


def test_a_stale_pointer_gives_no_zaddress_without_its_forwarding():
    reading = read(SMALL, encode((1 << 42) + 64, 0, 0x910, False), to="zaddress")
    assert (reading.address, reading.conversion.value) == (None, None)
    assert "load bad" in reading.violations[0]


@pytest.mark.parametrize(
    ("epoch", "missed"), [(0, (False, True)), (1, (True, True)), (2, (False, False)), (3, (True, False))]
)
def test_the_remap_bit_names_the_missed_relocations(epoch, missed):
    # A crash log with LoadGood 0x4000 gives RemappedYoung 0x5000 and RemappedOld 0xc000.
    assert missed == (not 0x1000 << epoch & 0x5000, not 0x1000 << epoch & 0xC000)
    assert SMALL.missed_relocations(0x1000 << epoch) == missed

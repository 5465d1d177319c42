"""`!print`, against what the program printed of its own values."""

import json
from functools import cache

import pytest

from support.programs import printed
from support.running import records, text
from support.values_program import JDKS, values_core

FIELDS = ("all", "doubles", "floats", "texts", "chars", "loop", "mapLoop", "keyed")
UNORDERED = ("ImmutableCollections$Set",)  # Their order changes from run to run.

pytestmark = pytest.mark.parametrize("jdk", JDKS)


@cache
def values(jdk):
    return dict(zip(FIELDS, records(values_core(jdk), *(f"!print Values.{name}" for name in FIELDS)), strict=True))


def test_collections_are_as_java_iterates_them(jdk):
    found, expected = values(jdk)["all"]["value"], json.loads(printed(values_core(jdk))["all"])
    assert list(found) == list(expected)
    for name, value in expected.items():
        arrange = sorted if any(part in name for part in UNORDERED) else lambda same: same
        assert arrange(found[name]) == arrange(value), name
        if "LinkedHashMap" in name or "TreeMap" in name or "SkipList" in name:
            assert list(found[name]) == list(value), name


def test_floats_that_json_has_no_number_for(jdk):
    assert json.dumps(values(jdk)["doubles"]["value"]) == '["NaN", "Infinity", "-Infinity", -0.0, 0.1]'
    assert values(jdk)["floats"]["value"] == ["NaN", pytest.approx(0.1), pytest.approx(3.4028235e38)]
    assert text(values_core(jdk), "!print Values.floats") == "[NaN, 0.1, 3.4028235e+38]\n"


def test_text_is_kept_exactly(jdk):
    expected = ["", "caf\u00e9", "\u4e16\u754c", "\U0001f600", "a\ufffdb", "\ufffd", "\0\x1b[2J\n"]
    texts, chars = values(jdk)["texts"], values(jdk)["chars"]
    assert (texts["value"], texts["lone_surrogates"]) == (expected, ["d800", "dc00"])
    assert (chars["value"], chars["lone_surrogates"]) == (["a", "\u4e16", "\ufffd"], ["d800"])


def test_a_collection_inside_itself_is_its_address(jdk):
    loop, map_loop = values(jdk)["loop"], values(jdk)["mapLoop"]
    assert loop["value"] == [1, loop["address"]]
    assert map_loop["value"] == {"self": map_loop["address"]}


def test_keys_that_are_not_strings(jdk):
    assert values(jdk)["keyed"]["value"] == values(jdk)["keyed"]["address"]
    assert text(
        values_core(jdk), "!print Values.keyed", "!print Values.byEnum", "!print Values.chars"
    ).splitlines() == [
        '{1: "one", null: "none", "1": "text"}',
        '{SECONDS: "s", DAYS: null}',
        "['a', '\u4e16', '\\ud800']",
    ]


def test_a_plain_object_in_a_pair_is_not_taken_for_a_missing_element(jdk):
    (pair,) = records(values_core(jdk), "!print Values.pair")
    assert len(pair["value"]) == 2

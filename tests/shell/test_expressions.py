"""Expressions, against Python's arithmetic and the sample's truth."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ddrshell.api.session import Session
from ddrshell.plumbing.errors import ShellError
from ddrshell.shell.parse.words import split_line
from support.cores import ROOT, core_of
from support.programs import program
from support.sample import SPECIMEN, TRUTH, ask, field_of, sample_session

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
VALUES = TRUTH[SPECIMEN]["values"]
SUMS = st.recursive(
    st.integers(0, 4000).flatmap(lambda number: st.sampled_from([str(number), hex(number)])),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from(["+", " - ", "*", "*-"]), inner).map("".join), inner.map("({})".format)
    ),
    max_leaves=8,
)
PIECES = [SPECIMEN, ".ints", ".map", ".list", ".nothing", ".ratio/", ".class", "String", "0x40000200000", "null"]
PIECES += [*"()[].+-*/%@\"' 01", "[]", "1.5", '"key1"', "é", "²", "\0"]


def number(text):
    return Session().evaluate(text).as_integer()


@seeded
@given(SUMS)
def test_arithmetic_is_pythons(text):
    assert number(text) == eval(text)


@seeded
@given(st.integers(0, 2**60 - 1))
def test_an_address_reads_back_however_it_was_printed(address):
    assert {number(form.format(address)) for form in ("{:#x}", "0X{:X}", "{:016X}", "{:016x}", "{}")} == {address}


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join) | st.text(max_size=12))
def test_any_text_gives_a_value_or_one_error(text):
    status, out, err = ask(f"!print -- {text}".replace(">", ""))
    assert "internal error" not in err
    assert (status, bool(out), err.count("\n")) in [(0, True, 0), (1, False, 1)]


@seeded
@given(st.text(" |>\"'[]-=ab", max_size=12))
def test_no_line_splits_into_an_empty_stage(line):
    with suppress(ShellError):
        assert all(split_line(line).stages)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("12345678", 12345678),
        ("-7/2", -3),
        ("-7 % 2", -1),
        ("Integer.MAX_VALUE/2+1", 1 << 30),
        (f"{SPECIMEN}.tiny/2", VALUES[".tiny"] // 2),
        (f"{SPECIMEN}.grid[1][3 - 2]", VALUES[".grid[1][1]"]),
        ("scenario/Stage.specimen.latin", VALUES[".latin"]),
        (f"{SPECIMEN}.ints.length", 3),
        (f"{SPECIMEN}.list[1]", TRUTH[SPECIMEN]["list"][1]),
        (f'{SPECIMEN}.map["key1"]', TRUTH[SPECIMEN]["map"]["key1"]),
    ],
)
def test_values(text, value):
    assert field_of(f"!print {text}", "value") == [value]


def test_a_path_can_start_at_an_address():
    address = sample_session().evaluate(SPECIMEN).as_address()
    for start in (hex(address), f"{address:016X}", f"{address - 0x20:#x}+0x20"):
        assert field_of(f"!print ({start}).count", "value") == [VALUES[".count"]]


def test_a_class_has_several_spellings():
    names = ["scenario.Locks$Lock", "scenario/Locks$Lock", "scenario.Locks.Lock", "Locks$Lock"]
    assert {sample_session().evaluate(name).content.name for name in names} == {names[0]}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0x1234", "0x1234"),
        ("0xffffffffffffffff", "0xffffffffffffffff"),
        ("0x1ffffffffffffffff", "0x1ffffffffffffffff is not a 64-bit address"),
        ("0xzz", "'0xzz' is not a number"),
        ("*8", "cannot read 0x8"),
        ("(1", "'(1': expected ')'"),
        ("1/0", "1/0 divides by zero"),
        ("(" * 500, "nested more than 64 deep"),
        ("scenario.Stag.specimen", "did you mean scenario.Stage"),
        (f"{SPECIMEN}.latn", "no field 'latn'; did you mean latin"),
        (f"{SPECIMEN}.nothing.next", f"{SPECIMEN}.nothing is null"),
        (f"{SPECIMEN}.ints[3]", "index 3 is outside"),
        (f"{SPECIMEN}.count", f"primitive value {VALUES['.count']}"),
        (f'{SPECIMEN}.map["absent"]', 'no key "absent"'),
    ],
    ids=lambda text: text[:40],
)
def test_an_error_has_the_value(text, words):
    answer = ask(f"!elementinfo {text}", as_json=True)
    (error,) = answer.records
    assert (answer.status, error["kind"]) == (1, "error")
    assert words in error["message"]


def test_a_frames_locals_by_name():
    session = Session(core_of(program(ROOT / "tests" / "hangs" / "Hangs.java", 25)))
    found = [session.plain(session.value(f"frame(locals).{name}")) for name in ("number", "wide", "text", "half")]
    assert found == [7, 1 << 40, "text", 3.5]
    with pytest.raises(ShellError, match="did you mean number"):
        session.value("frame(locals).numbr")


def test_a_thread_by_a_part_of_its_name():
    assert sample_session().thread("JNI-hold").name == "jni-holder"
    assert '"ring-0", "ring-1", "ring-2"' in ask("!stack ring").err

"""!hexdump and !find, against the scenario's own values and jdmpview's."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ddrshell.api.session import Session
from ddrshell.target import search as searching
from ddrshell.target.memory import CUT_OFF, END, LEFT_OUT, Extent, Gap, Memory
from ddrshell.target.search import Bytes, Match, search
from ddrshell_plugins._memory_rows import Run, runs
from support.cores import truth_of
from support.openj9_model import jdmpview
from support.running import session_of
from support.sample import SPECIMEN, ask, refusal

J9 = "j9-17-gencon"


def found(name, line, kind, status=0):
    answer = ask(line, session=session_of(name), as_json=True)
    assert answer.status == status, answer.out
    return [record for record in answer.records if record["kind"] == kind]


def address_of(name, expression):
    return session_of(name).evaluate(expression).as_address()


def test_words_are_those_that_jdmpview_read():
    answer = jdmpview("17-gencon", "!j9vmthread")
    words = [int(word, 16) for word in re.findall(r"= (?:!\w+ )?(0x\w+)", answer)[:32]]
    thread = answer.split()[1]
    for line in (f"!hexdump {thread} --unit 8", f"!j9x {thread},100", f"x/32gx {thread}", f"x/32k {thread}"):
        assert [word for row in found(J9, line, "memory") for word in row["values"]] == words
    assert ask(f"!j9x {thread},8", session=session_of(J9)).out.split()[:2] == [hex(int(thread, 16)), f"{words[0]:016x}"]
    assert "scenario.Locks$2  !elementinfo" in ask(f"x/32k {thread}", session=session_of(J9)).out


@pytest.mark.parametrize(
    ("form", "before", "size", "unit"),
    [
        ("!hexdump {at:#x} 20", 0, 20, 1),
        ("!hexdump {at} -20", 20, 20, 1),
        ("hexdump {at:x}", 0, 256, 1),
        ("hexdump {at:x} 020", 0, 16, 1),
        ("hexdump {at:#x} 0x20", 0, 32, 1),
        ("!j9x {at}", 0, 32, 8),
        ("!j9x {at:#x},20", 0, 32, 8),
        ("!j9x {at:#x},d24", 0, 24, 8),
        ("!j9x {at:#x},a*2,4", 0, 20, 4),
        ("!j9x {at:#x},-10,2,2", 16, 16, 2),
        ("!j9xx {at:#x}-(2*8)..{at:#x}+8", 16, 24, 8),
        ("x/x {at:#x}", 0, 4, 4),
        ("x/3hd {at:#x}", 0, 6, 2),
        ("X/5ub {at:#x}", 0, 5, 1),
    ],
)
def test_each_spelling_keeps_its_number_rules(form, before, size, unit):
    at = 0x20800  # Its hex digits could be decimal ones.
    rows = found(J9, form.format(at=at), "memory")
    assert (rows[0]["address"], len(rows[0]["bytes"]) // 2 // len(rows[0]["values"])) == (hex(at - before), unit)
    assert "".join(row["bytes"] for row in rows) == session_of(J9).memory.read(at - before, size).hex()


def test_what_is_missing_is_said():
    memory = session_of(J9).memory
    gap = next(gap for gap in memory.gaps if memory.readable(gap.start - 1) and not memory.readable(gap.start))
    line = f"!hexdump {gap.start - 12:#x} 64 --unit 8"
    assert [len(row["bytes"]) // 2 for row in found(J9, line, "memory", 4)] == [8, 4]
    (missing,) = found(J9, line, "unreadable", 4)
    assert (missing["at"], missing["size"], missing["reason"]) == (hex(gap.start), 52, LEFT_OUT)
    assert found(J9, f"!hexdump {gap.start - 12:#x}", "unreadable")[0]["size"] == 244  # Nobody asked for 256.
    assert "left out of the core" in found(J9, f"!hexdump {gap.start:#x} 8", "error", 1)[0]["message"]


def test_runs_tell_the_reasons_apart():
    memory = Memory([Extent(16, 24, bytes(8), 0), Extent(24, 32, bytes(8), 0)], [Gap(32, 9000, CUT_OFF)])
    expected = [(8, 16, "not mapped"), (16, 32, None), (32, 9000, CUT_OFF), (9000, 9001, "not mapped")]
    assert runs(memory, 8, 9001) == [Run(*run) for run in expected]


def test_a_search_of_a_cut_core_is_partial(tmp_path):
    whole = session_of(J9).core
    (tmp_path / "core").write_bytes(whole.image[: max(extent.offset for extent in whole.memory.extents) - 4096])
    answer = ask("!find --bytes 0123456789abcdef99", session=Session(tmp_path / "core"))
    assert answer.status == 4 and "were not searched: cut off" in answer.err


@pytest.mark.parametrize(
    ("name", "form"),
    [
        (J9, "compressed"),
        ("j9-8-fullrefs", "pointer"),
        ("21-g1-align16-based-ask", "compressed"),
        ("8-parallel-wide-ask", "pointer"),
        ("25-zgc", "coloured"),
        ("17-zgc", "coloured"),
    ],
)
def test_a_reference_is_found_however_it_is_stored(name, form):
    """The field was set long ago, so under ZGC it may be stale: what it holds is looked for."""
    session = session_of(name)
    field, target = address_of(name, f"&{SPECIMEN}.inner"), address_of(name, f"{SPECIMEN}.inner")
    if form == "coloured":
        target = session.vm.z_heap.layout.address_at(session.vm.z_heap.layout.offset_in(session.memory.u64(field)))
    line = f"!find --pointer {target:#x} --from {field - (8 << 20):#x} --to {field + 4096:#x}"
    forms = {match["address"]: match["form"] for match in found(name, line, "match")}
    is_own_form = session.memory.u64(field) == target and field % 8 == 0
    assert forms[hex(field)] == ("pointer" if is_own_form else form)
    if form == "compressed":
        (element,) = found(name, f"!fj9object {session.memory.u32(field):#x}", "element")
        assert element["address"] == hex(target)


@pytest.mark.parametrize(("name", "form"), [("j9-8-gencon", "utf-16"), (J9, "utf-8")])
def test_text_is_found_in_a_string(name, form):
    item = truth_of(name)[SPECIMEN]["list"][0]
    first = address_of(name, f"&{SPECIMEN}.list[0].value[0]")
    assert {"address": hex(first), "form": form}.items() <= next(
        match for match in found(name, f"!find {item} --limit 0", "match") if match["address"] == hex(first)
    ).items()


def test_jdmpviews_searches():
    answer = jdmpview("17-gencon", "!j9vmthread")
    thread, vm = int(answer.split()[1], 16), re.search(r"!j9javavm 0x(\w+)", answer)[1]
    stored = int(vm, 16).to_bytes(8, "little").hex()
    for line in (
        f"!find u64 {vm} {thread:x}",
        f"!findall pointer 0x{vm} {thread:#x} | head 1",
        f"find 0x{stored},{thread:x},{thread + 8:x},8,,5",
        f"findptr {vm},{thread:x},{thread + 8:x},,,",
    ):
        assert [match["address"] for match in found(J9, line, "match")] == [hex(thread + 8)], line
    assert not found(J9, f"find 0x{stored},{thread:x},{thread + 7:x},,,", "match")
    assert found(J9, "find J9VMRAS,,,,64,1", "match") == found(J9, "!find ascii J9VMRAS", "match") != []


def test_a_search_that_stopped_can_go_on():
    everything = [match["address"] for match in found(J9, "!find holder --limit 0", "match")]
    where = re.search(r"--from \w+", found(J9, "!find holder --limit 2", "note")[0]["message"])[0]
    assert [match["address"] for match in found(J9, f"!find holder --limit 0 {where}", "match")] == everything[2:]


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.text("ab", min_size=2, max_size=40), st.text("ab", min_size=1, max_size=6), st.integers(1, 39))
def test_matches_across_pieces_and_segments_are_found_once(text, pattern, cut):
    data, cut = text.encode(), min(cut, len(text) - 1)
    memory = Memory([Extent(0, cut, data, 0), Extent(cut, len(data), data, cut)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(searching, "PIECE", 4)
        steps = list(search(memory, [Bytes("bytes", pattern.encode())], 0, END))
    expected = [at for at in range(len(text)) if text.startswith(pattern, at)]
    assert ([step.address for step in steps if isinstance(step, Match)], steps[-1]) == (expected, len(data))


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from([b"\0", b"\0\0", b"abcd", b"x"]), min_size=2, max_size=12), st.integers(1, 20))
def test_a_pattern_that_ends_in_zeros_needs_all_of_them(parts, cut):
    data, pattern = b"".join(parts), b"abcd\0\0"
    cut = min(cut, len(data) - 1)
    memory = Memory([Extent(0, cut, data[:cut] + bytes(4), 0), Extent(cut, len(data), data, cut)])
    assert list(memory.find(pattern)) == [at for at in range(len(data)) if data.startswith(pattern, at)]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("!hexdump 0x10", "cannot read 0x10: not mapped"),
        ("!hexdump 0xfffffffffffffff0", "not mapped"),
        ("!hexdump 0x10 0", "the length is 0"),
        ("!hexdump 0x10 0x7fffffffff", "it must be 1 to"),
        ("!hexdump 0x10 -32", "run off the end"),
        ("!hexdump 0x10 --unit 3", "must be 1, 2, 4 or 8"),
        ("!j9x 0x10,,8", "Usage: !j9x"),
        ("!j9x 0x10,8,8,0", "0 columns"),
        ("x/4gg 0x10", "the units are"),
        ("x/4x", "needs an address"),
        ("!find --bytes abc", "is not bytes"),
        ('!find ""', "has 0 bytes"),
        ("!find " + "a" * 5000, "must have 1 to 4,096"),
        ("!find a --bytes --pointer", "exclude one another"),
        ("!find a --from 9 --to 8", "nothing from"),
        ("!find a --align 0", "below 1"),
        ("!find 冈 --encoding latin-1", "cannot be written"),
        ("!find u8 100", "up to 2 hex digits"),
    ],
    ids=lambda text: text[:40],
)
def test_a_slip_gets_one_line(line, words):
    assert words in refusal(line)

"""`!strings`, on real cores, and its kernels on made-up texts."""

import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from ddrshell.analysis.heap.kernels.contents import Texts, group_texts, hash_texts, locate, match_texts
from ddrshell.analysis.heap.mapped_areas import pointer_to
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.analysis.heap.strings import Pattern, is_string, read_strings
from ddrshell.javalib.strings import string_text
from ddrshell.plumbing.text import matcher
from ddrshell_plugins import strings
from support.altered import altered
from support.cores import truth_of
from support.programs import program
from support.running import records, session_of

CORES = [
    *("j9-8-gencon", "j9-8-balanced", "j9-17-balanced-jit", "j9-21-balanced"),
    *("8-g1-ask", "25-g1-compact-ask", "21-zgc-generational", "25-zgc-compact"),
]


def answer(name, pattern=None, **options):
    session = session_of(name)
    found = [each.fields for each in strings.run(session, pattern, all_=True, **options) if each.is_result]
    assert not session.problems.drain()
    return found


@pytest.fixture(scope="module", params=CORES)
def name(request):
    return request.param


def test_each_customer_is_repeated_as_in_the_source(name):
    copies = truth_of(name)["instances"]["scenario.Order"] // 1000
    found = answer(name, "CUSTOMER-*", duplicates=True, live=True)
    assert {row["text"]: row["copies"] for row in found} == {f"customer-{n}": copies for n in range(1000)}
    for row in found:
        assert row["wasted"] == (copies - 1) * (row["address"].shallow_size + row["address"].value.shallow_size)


def test_search_finds_narrow_and_wide_text(name):
    values = truth_of(name)["scenario.Stage.specimen"]["values"]
    for pattern, path in (("CAFÉ ", ".latin"), ("本 \N{GRINNING FACE}", ".wide"), ("日*[31M*", ".wide")):
        assert values[path] in [row["text"] for row in answer(name, pattern, live=True)]
    assert answer(name, "ustomer-7*") == []


def test_all_duplicates_agree_with_reading_one_string_at_a_time(name):
    heap = session_of(name).service(HeapStages)
    nodes = heap.index().instances(is_string)
    texts = Counter(string_text(heap.index().object(node)) for node in nodes[heap.reach().live(nodes)])
    found = answer(name, live=True)
    assert {row["text"]: row["copies"] for row in found} == {text: n for text, n in texts.items() if n > 1}
    assert [row["wasted"] for row in found] == sorted((row["wasted"] for row in found), reverse=True)
    assert len(answer(name)) >= len(found)


def test_arrays_that_the_kernels_cannot_read_are_copied(name, monkeypatch):
    index = session_of(name).service(HeapStages).index()
    nodes = index.instances(is_string)[:300]
    direct = read_strings(index, nodes)
    monkeypatch.setattr(index, "irregular", direct.arrays.tolist())
    copied = read_strings(index, nodes)
    assert copied.copies and np.array_equal(hashes_of(copied.texts), hashes_of(direct.texts))


@pytest.mark.parametrize(("jdk", "apart", "wide"), [(8, 24 + 40, 24 + 32), (25, 24 + 32, 24 + 32)])
def test_strings_that_share_an_array_waste_only_themselves(jdk, apart, wide):
    """A String has 24 bytes, and an array 16 before its elements."""
    core = program(Path(__file__).with_name("Texts.java"), jdk, "-XX:+UseSerialGC")
    found = [(row["text"], row["copies"], row["wasted"]) for row in answer(core, "kept *", duplicates=True, live=True)]
    assert found == [("kept apart", 40, 39 * apart), ("kept together", 30, 29 * 24), ("kept 世界", 3, 2 * wide)]
    assert answer(core, "same hash *", duplicates=True, live=True) == []
    assert [row["text"] for row in answer(core, "οδος éTÉ", live=True)] == ["ΟΔΟΣ Été"]


def test_rows_are_limited_and_pipe():
    found = records("j9-8-gencon", "!strings", "!strings --live *mer-777 | head 1 | !print")
    assert [row["kind"] for row in found].count("duplicate") == strings.ROWS
    assert "--all shows the other" in found[strings.ROWS]["message"]
    assert found[-1]["value"] == "customer-777"


def test_a_string_that_has_lost_its_array_is_left_out_and_said_to_be(tmp_path):
    name = "21-g1-ask"
    session, copies = session_of(name), truth_of(name)["instances"]["scenario.Order"] // 1000
    slot = session.evaluate("scenario.Stage.leak.elementData[777].customer.value").slot.address
    core = altered(name, tmp_path, {slot: (session.memory.u32(slot) + 8).to_bytes(4, "little")})
    equal, unequal = (f"!instances scenario.Order --count --where customer{sign}customer-777" for sign in ("==", "!="))
    same, other, *found = records(core, equal, unequal, "!strings customer-777")
    assert (same["count"], other["count"]) == (copies - 1, copies * 999)
    assert [row["kind"] for row in found].count("string") == copies - 1
    assert "Left out" in found[-1]["message"]
    (problem,) = records(core, "!strings --live customer-777", kind="problem", status=4)
    assert problem["address"] == hex(slot)


def test_an_array_that_holds_another_text_is_not_counted_as_waste(tmp_path):
    """On OpenJ9's Java 8, a String may be the start of another's array."""
    name = "j9-8-gencon"
    session, copies = session_of(name), truth_of(name)["instances"]["scenario.Order"] // 1000
    short, long = (session.evaluate(f"scenario.Stage.leak.elementData[{n}].customer").content for n in (77, 777))
    core = altered(
        name, tmp_path, {short.field_slot("value").address: session.memory.read(long.field_slot("value").address, 4)}
    )
    found = {row["text"]: row["wasted"] for row in answer(core, "customer-77", duplicates=True, live=True)}
    for string in (short, long):
        assert found[string_text(string)] == (copies - 1) * (string.shallow_size + string.value.shallow_size)


def made_up(seed):
    """Short words, each in either width, and the buffers that must outlive the kernels' work."""
    chance = random.Random(seed)
    words = ["".join(chance.choices("abAÉé\0", k=chance.randrange(6))) for _ in range(2000)]
    widths = [chance.choice((1, 2)) for _ in words]
    buffers = [word.encode("latin-1" if width == 1 else "utf-16-le") for word, width in zip(words, widths, strict=True)]
    pointers, lengths = np.array(list(map(pointer_to, buffers))), np.array(list(map(len, words)), np.int32)
    return words, Texts(pointers, lengths, np.array(widths, np.uint8)), buffers


def hashes_of(texts):
    hashes = np.zeros(len(texts.lengths), np.uint32)
    hash_texts(texts, 0x1E3779B97F4A7C15, hashes, np.zeros(2, np.int64))
    return hashes


def test_patterns_match_as_they_do_for_names():
    chance, (words, texts, _buffers) = random.Random(1), made_up(2)
    for _ in range(200):
        pattern = "".join(chance.choices("aBé**", k=chance.randrange(1, 6)))
        matches = np.zeros(len(words), np.bool_)
        match_texts(texts, *Pattern.like(pattern), matches, np.zeros(2, np.int64))
        assert matches.tolist() == list(map(matcher(pattern), words)), pattern


@pytest.mark.parametrize("colliding", [False, True])
def test_only_equal_texts_are_grouped(colliding):
    words, texts, _buffers = made_up(3)
    hashes = np.zeros(len(words), np.uint32) if colliding else hashes_of(texts)
    firsts = np.zeros(len(words), np.intp)
    group_texts(texts, hashes, 0, 1 << 32, np.zeros(4096, np.int32), firsts, np.zeros(2, np.int64))
    assert firsts.tolist() == [words.index(word) for word in words]


def test_no_pointer_leads_outside_an_area():
    areas = np.array([[0x100, 0x200, 0x5000, 0], [0x200, 0x300, 0x9000, 64]])
    addresses = np.array([0x100, 0x1F8, 0x1F8, 0x200, 0xF8, 0x300, -8, 0x100, 0x100])
    locate(areas, addresses, np.array([8, 8, 9, 0x100, 8, 1, 8, -1, 1 << 62]))
    assert addresses.tolist() == [0x5100, 0x51F8, 0, 0x9200, 0, 0, 0, 0, 0]

"""!zaddr on real cores, whole and with words changed in memory."""

import pytest

from ddrshell.api.session import Session
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import LEFT_OUT, Extent, Gap
from ddrshell_plugins.zaddr import run
from support.cores import core_of
from support.running import records, text

SPECIMEN = "scenario.Stage.specimen"
CUSTOMERS = [f"scenario.Stage.leak.elementData[{index}].customer" for index in range(0, 5000, 250)]
CORES = ["11-zgc", "17-zgc", "21-zgc", "21-zgc-generational", "25-zgc", "25-zgc-seed7", "25-zgc-churn"]


def replace_memory(session, start, end, data=None):
    """Changes this session's view of a range; with no data, the core no longer holds it."""
    memory = session.memory
    extents = [*memory.held(0, start), *memory.held(end), *([Extent(start, end, data, 0)] if data else [])]
    gaps = [gap for gap in memory.gaps if not start <= gap.start < end]
    memory.__init__(extents, gaps if data else [*gaps, Gap(start, end, LEFT_OUT)], memory.files)


def store(session, address, word):
    replace_memory(session, address, address + 8, word.to_bytes(8, "little"))


def zaddr(session, expression, **options):
    (record,) = run(session, session.evaluate(expression), **options)
    return record.fields


@pytest.mark.parametrize("name", CORES)
def test_fields_are_sound_and_lead_where_print_does(name):
    paths = [SPECIMEN, f"{SPECIMEN}.huge", f"{SPECIMEN}.nothing", *CUSTOMERS]
    found = records(name, *(f"{command} {path}" for path in paths for command in ("!zaddr", "!print")))
    for decoded, printed in zip(found[::2], found[1::2], strict=True):
        assert (decoded["judgement"], decoded["violations"]) == ("sound", [])
        assert decoded["address"] == printed["address"]
    assert [record["class"] for record in found[:8:2]] == ["scenario.Specimen", "long[]", None, "java.lang.String"]


@pytest.mark.parametrize("name", ["17-zgc", "sample"])
def test_a_stale_pointer_converts_to_the_good_one(name):
    stale = next(record for record in records(name, *(f"!zaddr {path}" for path in CUSTOMERS)) if record["forwarding"])
    assert not stale["good"]["load"] and stale["forwarding"][0]["to"] == stale["address"]
    healed, address = records(
        name, f"!zaddr --to zaddress {stale['value']}", f"!zaddr --to zpointer --type zaddress {stale['address']}"
    )
    assert healed["converted"]["value"] == stale["address"]
    (good,) = records(name, f"!zaddr {address['converted']['value']}")
    assert all(good["good"].values()) and (good["address"], good["forwarding"]) == (stale["address"], [])


def test_text_fits_80_columns_and_points_to_the_object():
    (found,) = records("25-zgc", f"!zaddr {CUSTOMERS[1]}")
    shown = text("25-zgc", f"!zaddr {CUSTOMERS[1]}")
    assert f"!elementinfo {found['address']}" in shown and "old generation" in shown
    assert max(map(len, shown.splitlines())) <= 80


@pytest.mark.parametrize(
    ("name", "spoil", "judgement"),
    [
        ("25-zgc", lambda word, address: word | 0xF000, "broken colour"),
        ("25-zgc", lambda word, address: word | 1, "broken colour"),
        ("25-zgc", lambda word, address: address, "wrong type"),
        ("25-zgc", lambda word, address: 0x4141414141414141, "likely memory corruption"),
        ("17-zgc", lambda word, address: word | 0xF << 42, "broken colour"),
        ("17-zgc", lambda word, address: word | 1, "likely memory corruption"),
    ],
)
def test_a_spoiled_field_is_judged_and_cannot_be_followed(name, spoil, judgement):
    session = Session(core_of(name))
    field = session.evaluate(SPECIMEN)
    word = spoil(session.memory.u64(field.slot.address), field.as_address())
    store(session, field.slot.address, word)
    found = zaddr(session, SPECIMEN)
    assert (found["judgement"], found["address"], int(found["value"], 16)) == (judgement, None, word)
    with pytest.raises(Damaged, match=f"{word:#018x}"):
        session.evaluate(SPECIMEN).as_address()


def test_valid_bits_that_lead_to_no_object_are_corruption():
    session = Session(core_of("25-zgc"))
    layout = session.vm.z_heap.layout
    inside = layout.offset_of(session.evaluate(f"{SPECIMEN}.huge").as_address()) + 4096
    for offset, complaint in ((inside, "no object starts"), (layout.offset_max - 8, "no page")):
        found = zaddr(session, hex(layout.coloured(offset)))
        assert found["judgement"] == "likely memory corruption" and complaint in found["violations"][0]
    assert zaddr(session, hex(layout.address_at(inside)))["judgement"] == "sound"


def test_an_address_kept_across_a_relocation_is_a_zaddress_unsafe():
    session = Session(core_of("sample"))
    collector = session.vm.collector
    moves = (move for forwarding in collector.forwardings() for move in forwarding.moves(session.memory))
    old, new = next((old, new) for old, new in moves if not (page := collector.page_at(old)) or old >= page.top)
    word = hex(collector.layout.address_at(old))
    found = zaddr(session, word)
    assert (found["type"], found["address"].address) == ("zaddress_unsafe", collector.layout.address_at(new))
    assert zaddr(session, word, type_="zaddress")["judgement"] == "wrong type"


def test_a_page_missing_from_the_core_is_a_problem_and_not_a_bad_pointer():
    session = Session(core_of("25-zgc"))
    address = session.evaluate(f"{SPECIMEN}.huge").as_address()
    replace_memory(session, address, address + 4096)
    assert zaddr(session, f"{SPECIMEN}.huge")["violations"] == []
    assert [problem.address for problem in session.problems.drain()] == [address]


def test_a_legacy_heap_is_read_from_whichever_view_the_core_holds():
    whole = Session(core_of("17-zgc"))
    expected = [whole.evaluate(f"{path}.value").content.element_bytes() for path in CUSTOMERS]
    layout = whole.vm.z_heap.layout
    for kept in layout.views.values():
        session = Session(core_of("17-zgc"))
        for view in set(layout.views.values()) - {kept}:
            replace_memory(session, view, view + layout.heap_base)
        assert [session.evaluate(f"{path}.value").content.element_bytes() for path in CUSTOMERS] == expected
        assert session.evaluate(SPECIMEN).as_address() & layout.view_mask == kept

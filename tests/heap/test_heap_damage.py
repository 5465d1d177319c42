"""Real heaps with a few bytes overwritten."""

import pytest

from support.altered import altered
from support.cores import truth_of
from support.running import records, session_of

ORDER = "scenario.Stage.leak.elementData[4000]"


def orders(found):
    return next(record["count"] for record in found if record.get("class") == "scenario.Order")


@pytest.mark.parametrize("name", ["j9-8-gencon", "17-serial-ask", "25-g1-compact-ask"])
def test_the_walk_resumes_after_a_bad_header(name, tmp_path):
    address = session_of(name).evaluate(ORDER).as_address()
    core = altered(name, tmp_path, {address: b"\x40" * 16})
    found = records(core, "!histogram --all", status=4)
    (problem,) = (record for record in found if record["kind"] == "problem")
    assert problem["address"] == hex(address)
    assert int(problem["message"].split()[0]) <= 64
    assert orders(found) == truth_of(name)["instances"]["scenario.Order"] - 1
    assert found[-1]["partial"]
    header, reference = records(core, "!heapcheck", kind="heap_fault", status=4)
    assert (header["address"], header["value"]) == (hex(address), "0x4040404040404040")
    assert "[4000]" in reference["message"]


@pytest.mark.parametrize("name", ["j9-17-gencon", "21-g1-ask"])
def test_heapcheck_finds_a_reference_into_the_middle_of_an_object(name, tmp_path):
    session = session_of(name)
    slot = session.evaluate(f"{ORDER}.payload").slot.address
    word = session.memory.u32(slot) + 8
    core = altered(name, tmp_path, {slot: word.to_bytes(4, "little")})
    (fault,) = records(core, "!heapcheck", kind="heap_fault")
    assert fault["address"] == hex(slot)
    assert f"{word:#x}" in fault["message"]
    assert ".payload of the scenario.Order" in fault["message"]


@pytest.mark.parametrize(("name", "bits"), [("25-zgc", 0xF000), ("17-zgc", 0xF << 42)])
def test_heapcheck_finds_a_broken_colour(name, bits, tmp_path):
    session = session_of(name)
    slot = session.evaluate(f"{ORDER}.payload").slot.address
    word = session.memory.u64(slot) | bits
    core = altered(name, tmp_path, {slot: word.to_bytes(8, "little")})
    (fault,) = records(core, "!heapcheck", kind="heap_fault")
    assert (fault["address"], fault["value"]) == (hex(slot), f"{word:#018x}")
    assert records(core, "!histogram", kind="total", status=4)[0]["partial"]

"""Real cores that end too soon."""

import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ddrshell.layout.ddr import DdrTypes, read_blob
from ddrshell.plumbing.errors import Damaged
from ddrshell.target import elf_format as elf
from ddrshell.target.memory import Memory
from support.altered import altered
from support.cores import truth_of
from support.rebuilt import rebuilt
from support.running import session_of, shell


def cut(name, folder, size):
    core = altered(name, folder, {}) / "core"
    os.truncate(core, size)
    return core


def test_a_cut_heap_gives_a_partial_histogram(cache, tmp_path):
    """A kernel writes the heap first, so here it is moved last, where other writers put it."""
    session = session_of("j9-17-gencon")
    address = session.evaluate("scenario.Stage.leak.elementData[4000]").as_address() & -4096
    image, lost = session.core.image, 1 << 14

    def with_a_part_past_the_end(header):
        before = address - header.address
        if not 0 <= before < header.file_size:
            return [header]
        after = header.file_size - before - lost
        return [
            header._replace(file_size=before, memory_size=before),
            header._replace(address=address, offset=2 * len(image), file_size=lost, memory_size=lost),
            header._replace(
                address=address + lost, offset=header.offset + before + lost, file_size=after, memory_size=after
            ),
        ]

    core = rebuilt(image, tmp_path / "core", with_a_part_past_the_end)
    done = shell(core, "--json", "-c", "!histogram")
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert "16.0 KiB of its" in done.stderr
    assert "16.0 KiB of the Java heap" in done.stderr
    assert (done.returncode, found[-1]["partial"]) == (4, True)
    orders = next(record["count"] for record in found if record.get("class") == "scenario.Order")
    assert 0 < truth_of("j9-17-gencon")["instances"]["scenario.Order"] - orders <= lost // 16
    assert shell(core, "-c", "!deadlock").returncode == 0


@pytest.mark.parametrize("name", ["j9-8-gencon", "25-g1-ask"])
def test_without_its_vm_a_core_still_gives_raw_memory(name, cache, tmp_path):
    session = session_of(name)
    core, first = cut(name, tmp_path, len(session.core.image) // 4), session.memory.extents[0].start
    done = shell(core, "--json", "-c", f"!print *{first:#x}")
    assert (done.returncode, json.loads(done.stdout)["value"]) == (0, session.memory.u64(first))
    assert "no VM can be read" in done.stderr
    assert (shell(core, "-c", "!threads").returncode, shell(core, "-c", "!coreinfo").returncode) == (1, 4)


def test_a_gcore_file_that_lost_its_notes(cache, tmp_path):
    notes = next(h for h in elf.program_headers(session_of("21-g1-gcore").core.image) if h.type == elf.PT_NOTE)
    done = shell(cut("21-g1-gcore", tmp_path, notes.offset), "--json", "-c", "!deadlock")
    assert "registers" in done.stderr
    assert done.stdout.count('"kind": "deadlock"') == 2


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 400) | st.integers(0, 1 << 20), st.binary(min_size=1, max_size=4))), st.data())
def test_a_mangled_ddr_blob_is_read_or_refused(changes, data):
    vm = session_of("j9-8-gencon").vm
    blob = bytearray(read_blob(vm.memory, vm.ras["ddrData"]))
    for position, replacement in changes:
        blob[position : position + len(replacement)] = replacement
    try:
        types = DdrTypes(Memory([]), bytes(blob[: data.draw(st.none() | st.integers(0, len(blob)))]))
        for name in list(types.names())[:40]:
            assert all(field.offset >= 0 for field in types.fields(name).values())
    except Damaged as damage:
        assert "DDR blob" in str(damage)

"""Damage that the scenario does not stage, written into a private copy-on-write mapping of a real HotSpot core."""

import mmap
import random

import pytest

from ddrshell.api.session import Session
from ddrshell.target.memory import Memory
from ddrshell_plugins import findallcallsites, findfreedcallsites, memtag, nativememinfo
from support.cores import core_of, truth_of

NAME = "25-g1-nmt-damage-free"


@pytest.fixture
def block():
    sound = truth_of(NAME)["native_blocks"][0]
    return int(sound["address"], 16), sound["size"]


def changed(*changes):
    session = Session(core_of(NAME))
    memory = session.memory
    with session.core.plain_path.open("rb") as file:
        image = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    Memory.__init__(memory, [extent._replace(buffer=image) for extent in memory.extents], memory.gaps, memory.files)
    for address, content in changes:
        (piece,) = memory.pieces(address, len(content))
        image[piece.offset : piece.offset + len(content)] = content
    return session


def newly_corrupt(session):
    known = {int(block["address"], 16) for block in truth_of(NAME)["native_blocks"][1:]}
    found = [record.fields for record in memtag.run(session, corrupt=True) if record.kind == "memtag"]
    assert not session.problems.drain()
    return {
        f["address"].address: (f["verdict"], f["size"], f["cause"]) for f in found if f["address"].address not in known
    }


def test_any_changed_byte_of_a_guard_is_pinpointed(block):
    address, size = block
    for at in (*range(address - 16, address), address + size, address + size + 1):
        flipped = changed().memory.u8(at) ^ 0xFF
        found = changed((at, bytes([flipped]))).vm.native_blocks.at(address)
        assert found.size == size
        assert [byte for damage in found.damage for byte in damage.changed] == [at]


@pytest.mark.parametrize("filler", [b"\0", b"\xff", b"Z"])
@pytest.mark.parametrize("length", [8, 16, 24])
def test_an_underrun_is_found_by_the_footer(block, filler, length):
    address, size = block
    session = changed((address - length, filler * length))
    found = session.vm.native_blocks.at(address)
    assert found.verdict == "HEADER_TAG_CORRUPTED"
    assert found.category in (None, "Other")
    assert newly_corrupt(session) == {address: ("HEADER_TAG_CORRUPTED", size, "underrun")}


def test_an_overrun_into_the_next_block_blames_the_first(block):
    address, size = block
    after = changed().vm.native_blocks.neighbours(address).after
    session = changed((address + size, b"Z" * (after.address - address - size)))
    assert newly_corrupt(session) == {
        address: ("FOOTER_TAG_CORRUPTED", size, "overrun"),
        after.address: ("HEADER_TAG_CORRUPTED", after.size, "overrun"),
    }


def test_a_mapped_block_is_found_by_its_footer():
    blocks = changed().vm.native_blocks
    large = max(blocks.allocations(lambda _: True), key=lambda each: each.size)
    assert large.address % 4096 == 32  # malloc gave it pages of its own.
    for length in (2, 16):
        found = newly_corrupt(changed((large.address - length, b"Z" * length)))
        assert found == {large.address: ("HEADER_TAG_CORRUPTED", large.size, "underrun")}


def test_a_copy_inside_a_block_is_no_block(block):
    address, _ = block
    small = changed().vm.native_blocks.neighbours(address).after
    session = changed((address + 8, changed().memory.read(small.header - 8, 24)))
    assert session.vm.native_blocks.at(address + 32) is None
    assert newly_corrupt(session) == {}


def test_noise_among_the_blocks_raises_nothing(block):
    address, _ = block
    noise = random.Random(1)
    session = changed(*((address - noise.randrange(200_000), noise.randbytes(1)) for _ in range(2000)))
    assert len([record for record in memtag.run(session, corrupt=True) if record.kind == "memtag"]) > 50
    for plugin in (findallcallsites, findfreedcallsites, nativememinfo):
        assert list(plugin.run(session))

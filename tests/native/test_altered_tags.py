"""Damage that the scenario does not stage, written into a private copy-on-write mapping of a real core."""

import mmap
import struct

import pytest

from ddrshell.api.session import Session
from ddrshell.target.memory import CUT_OFF, Gap, Memory
from ddrshell_plugins import memtag
from support.cores import core_of, truth_of

NAME = "j9-8-gencon"
TAG = 32
FREED_HEADER, FREED_FOOTER = 0xBADBAD67, 0xBADBAD21


class Scratch:
    """`block` is the scenario's sound block, and `known` are those that it damaged."""

    def __init__(self):
        self.session = Session(core_of(NAME))
        self.memory = self.session.memory
        with self.session.core.plain_path.open("rb") as file:
            self.image = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        self.remap([extent._replace(buffer=self.image) for extent in self.memory.extents])
        sound, *damaged = truth_of(NAME)["native_blocks"]
        self.known = {int(block["address"], 16) for block in damaged}
        self.data, self.size = int(sound["address"], 16), sound["size"]
        self.header, self.footer = self.data - TAG, self.data + (self.size + 7) // 8 * 8

    def remap(self, extents, gaps=()):
        Memory.__init__(self.memory, extents, [*self.memory.gaps, *gaps], self.memory.files)

    def split_at(self, address):
        """The other extents, and the two halves of the one with this address."""
        whole = self.memory.extent_at(address)
        upper = whole._replace(start=address, offset=whole.offset + address - whole.start)
        return [extent for extent in self.memory.extents if extent != whole], whole._replace(end=address), upper

    def write(self, address, content):
        extent = self.memory.extent_at(address)
        position = extent.offset + address - extent.start
        self.image[position : position + len(content)] = content

    def free(self):
        """As the VM does, before it calls the C library."""
        for tag, freed in ((self.header, FREED_HEADER), (self.footer, FREED_FOOTER)):
            eyecatcher, sum_check = self.memory.array("I", tag, 2)
            self.write(tag, struct.pack("<II", freed, sum_check ^ eyecatcher ^ freed))

    def abort_on(self, address):
        port = self.session.vm.java_vm.follow("portLibrary").follow("omrPortLibrary").follow("portGlobals")
        self.write(port.address_of("corruptedMemoryBlock"), struct.pack("<Q", address))

    def ask(self, address):
        (record,) = memtag.run(self.session, address)
        assert self.session.problems.drain() == []
        return record.fields

    def newly_corrupt(self):
        found = [record.fields for record in memtag.run(self.session, corrupt=True) if record.kind == "memtag"]
        return {
            f["address"].address: (f["verdict"], f["cause"]) for f in found if f["address"].address not in self.known
        }


@pytest.fixture
def scratch():
    return Scratch()


@pytest.mark.parametrize("filler", [b"\0", b"\xff", b"Z"])
def test_a_wiped_header_is_found_by_its_footer(scratch, filler):
    scratch.write(scratch.header, filler * TAG)
    for address in (scratch.data, scratch.header):
        found = scratch.ask(address)
        assert (found["verdict"], found["size"]) == ("HEADER_TAG_CORRUPTED", scratch.size)
        assert "unsafe_mem.c" in found["callsite"]
    assert scratch.newly_corrupt() == {scratch.data: ("HEADER_TAG_CORRUPTED", "underrun")}


def test_any_changed_byte_of_a_guard_is_pinpointed(scratch):
    guards = {
        "HEADER_TAG_CORRUPTED": range(scratch.header, scratch.data),
        "FOOTER_PADDING_CORRUPTED": range(scratch.data + scratch.size, scratch.footer),
        "FOOTER_TAG_CORRUPTED": range(scratch.footer, scratch.footer + TAG),
    }
    for verdict, addresses in guards.items():
        for address in addresses:
            original = scratch.memory.u8(address)
            scratch.write(address, bytes([original ^ 0x5A]))
            vars(scratch.session.vm).pop("native_blocks", None)
            found = scratch.ask(scratch.data)
            assert (found["verdict"], [w["address"].address for w in found["written"]]) == (verdict, [address])
            scratch.write(address, bytes([original]))


def test_an_underrun(scratch):
    scratch.write(scratch.data - 4, b"oops")
    found = scratch.ask(scratch.data)
    assert (found["cause"], found["written"][0]["bytes"]) == ("underrun", b"oops".hex())


def adjacent_pair(scratch):
    blocks = scratch.session.vm.native_blocks
    second = blocks.at(scratch.data)
    while second.header - (first := blocks.neighbours(second.header).before).end > 16 or first.damage or second.damage:
        second = first
    del scratch.session.vm.native_blocks
    return first, second


def test_an_overrun_into_the_next_block_blames_the_first(scratch):
    first, second = adjacent_pair(scratch)
    scratch.write(first.data_end, b"Z" * (second.address - first.data_end))
    assert scratch.newly_corrupt() == {
        first.address: ("FOOTER_TAG_CORRUPTED", "overrun"),
        second.address: ("HEADER_TAG_CORRUPTED", "overrun"),
    }
    assert hex(first.address) in scratch.ask(second.address)["explanation"]


def test_an_underrun_into_the_previous_block_blames_the_second(scratch):
    first, second = adjacent_pair(scratch)
    scratch.write(first.end - 8, b"Z" * (second.address - first.end + 8))
    assert {cause for _, cause in scratch.newly_corrupt().values()} == {"underrun"}
    assert hex(second.address) in scratch.ask(first.address)["explanation"]


@pytest.mark.parametrize("links", [0, 16, 32])
@pytest.mark.parametrize("chunk_size", [b"", struct.pack("<Q", 0x510)])
def test_a_freed_block_is_no_alarm(scratch, links, chunk_size):
    scratch.free()
    scratch.write(scratch.header, b"\x70" * links)
    scratch.write(scratch.footer + TAG - 8, chunk_size)
    found = scratch.ask(scratch.data)
    assert (found["verdict"], found["freed"], found["size"], found["cause"]) == ("VALID_TAG", True, scratch.size, None)
    assert scratch.newly_corrupt() == {}


def test_reuse_of_a_freed_block_is_no_alarm(scratch):
    scratch.free()
    scratch.write(scratch.footer, bytes(TAG))
    assert scratch.ask(scratch.data)["cause"] == "reuse"
    assert scratch.newly_corrupt() == {}


def test_a_double_free(scratch):
    scratch.free()
    scratch.write(scratch.header, b"\x70" * 16)
    scratch.abort_on(scratch.data)
    found = scratch.ask(None)
    assert (found["address"].address, found["freed"], found["cause"]) == (scratch.data, True, "double free")
    assert scratch.newly_corrupt() == {scratch.data: ("VALID_TAG", "double free")}


def test_an_abort_on_a_block_with_both_tags_gone(scratch):
    scratch.write(scratch.header, bytes(TAG))
    scratch.write(scratch.footer, bytes(TAG))
    scratch.abort_on(scratch.data)
    found = scratch.ask(None)
    assert (found["verdict"], found["aborted_on"]) == ("NOT_A_TAG", True)


def test_a_copied_block_is_no_alarm(scratch):
    large = scratch.session.vm.ras["ddrData"] + 4096  # Any memory will do that is not read again.
    large += -large % 8
    scratch.write(large, scratch.memory.read(scratch.header, scratch.footer + TAG - scratch.header))
    assert scratch.newly_corrupt() == {}
    assert scratch.ask(large + TAG)["cause"] == "copy"


@pytest.mark.parametrize("offset", [0, 8, 24])
def test_a_tag_across_two_segments(scratch, offset):
    others, lower, upper = scratch.split_at(scratch.footer + offset)
    scratch.remap([*others, lower, upper])
    scratch.write(scratch.header, bytes(TAG))
    assert list(scratch.newly_corrupt()) == [scratch.data]


def test_a_block_that_is_cut_off_is_a_problem_and_not_a_verdict(scratch):
    others, lower, upper = scratch.split_at(scratch.data + 64 - scratch.data % 8)
    scratch.remap([*others, lower], [Gap(upper.start, upper.end, CUT_OFF)])
    assert scratch.newly_corrupt() == {}
    assert any(hex(scratch.header) in problem.message for problem in scratch.session.problems.drain())

"""Unwind tables and expressions that the real stacks do not reach."""

import struct
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ddrshell.arch.byte_order import LITTLE
from ddrshell.arch.x86_64 import X86_64
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import Extent, Memory
from ddrshell.target.unwinding.dwarf import Reader, evaluate
from ddrshell.target.unwinding.ehframe import FDE
from ddrshell.target.unwinding.rules import caller_by, rules_at

CPU = X86_64()
STACK = Memory([Extent(0x1000, 0x1040, struct.pack("<8Q", *range(100, 108)), 0)])
ENTRY = bytes.fromhex("0c0708 9001")  # The frame is at rsp+8, with the return address below it.
PLT = bytes.fromhex("0f0b 7708 8000 3f1a 3b2a 3324 22")  # Eight more from byte 11 of an entry, after its push.


def caller(program, pc, **registers):
    fde = FDE(range(0x500, 0x600), 1, -8, 0, False, Reader(ENTRY, 0, LITTLE), Reader(program, 0, LITTLE))
    return caller_by(rules_at(fde, pc), STACK, CPU.registers({"rip": pc, "rsp": 0x1000, **registers}))


@pytest.mark.parametrize(("pc", "pushed"), [(0x510, 0), (0x516, 0), (0x51B, 1), (0x520, 0)])
def test_a_plt_entry(pc, pushed):
    assert caller(PLT, pc) == {"rip": 100 + pushed, "rsp": 0x1008 + 8 * pushed}


def test_an_early_return_does_not_change_the_rules_after_it():
    program = bytes.fromhex("41 0e10 8602 44 0a 0e08 c6 41 0b")
    assert caller(program, 0x505, rbp=7, rax=1) == {"rip": 100, "rsp": 0x1008, "rbp": 7}
    assert caller(program, 0x501, rbp=7) == caller(program, 0x506, rbp=7) == {"rip": 101, "rsp": 0x1010, "rbp": 100}


@pytest.mark.parametrize(("code", "complaint"), [("2ffdff", "never ends"), ("22", "operands"), ("7300", "rbx")])
def test_a_bad_expression_is_damage(code, complaint):
    with pytest.raises(Damaged, match=complaint):
        evaluate(Reader(bytes.fromhex(code), 0, LITTLE), STACK, CPU.registers({}))


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.binary(max_size=24), st.booleans())
def test_any_bytes_give_registers_or_damage(data, as_expression):
    with suppress(Damaged):
        found = caller(bytes([0x0F, len(data)]) * as_expression + data, 0x5FF, rbp=0x1010)
        assert found is None or all(0 <= value < 1 << 64 for value in found.values())

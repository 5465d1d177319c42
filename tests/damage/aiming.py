"""Damage that is placed by hand."""

from damage.harm import Harm, harmed
from damage.judging import outcomes
from ddrshell.shell.registry import Registry
from support.running import session_of


def changed(name, changes):
    """`changes` maps addresses to bytes."""
    pieces = session_of(name).memory.pieces
    return Harm([(next(pieces(address, len(data))).offset, data.hex()) for address, data in changes.items()])


def field(view, name, value):
    size = view.types.scalar(view.types.field(view.type, name).type).size
    return {view.address_of(name): (value % (1 << 8 * size)).to_bytes(size, "little")}


def at_blob_entry(name, structure):
    """Where the DDR blob has a structure's name, parent and size."""
    vm = session_of(name).vm
    return next(vm.memory.find(vm.types._structures[:256])) + vm.types._positions[structure]


def vmstructs_value(name, constant):
    """Where libjvm's table has an integer constant."""
    core = session_of(name).core
    entry = core.memory.u64(core.symbols.exported(core.modules.named("libjvm.so")[0])["gHotSpotVMIntConstants"])
    while core.memory.c_string(core.memory.u64(entry)) != constant:
        entry += 16
    return entry + 8


def outcome(name, harm, line):
    """Of a command that must not fail in any of the ways that a seeded case can."""
    path = session_of(name).core.plain_path
    with harmed(path, harm):
        _, found = outcomes(Registry(), path, [line])
    assert not found.failure, found.failure
    return found

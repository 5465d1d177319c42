"""Seeded damage inside the very structures that a command on the VM's internals reads."""

import random
import re

import pytest

from ddrshell.api.session import Session
from ddrshell.target.overlay import Change
from support.cores import core_of, wide
from support.sample import ask

EVERYWHERE = [
    "!classfile scenario.Locks$Actor",
    "!constantpool scenario.Locks$Actor",
    "!vtable scenario.Specimen",
    "!dumpmodule java.sql",
    "!jitstack hot-holder --slots | head 40",
    "!jitstack hot-holder | !jitmetadatafrompc",
]
LINES = {
    "j9-25-scenario": [
        *EVERYWHERE,
        "!dumppackage exportsTo sun.nio.fs | !dumpmodule",
        "!segments | head 5",
        "!segments --loaders",
        "!walkj9hashtable J9Class(scenario.Order)->classLoader->classHashTable J9Class*",
        "!walkj9pool J9Class(scenario.Order)->classLoader->classSegments->memorySegmentList->segmentPool",
    ],
    "j9-25-jit-crash": ["!compilequeue"],
    "sample": EVERYWHERE,
}
WORDS = [bytes(8), b"\xff" * 8, b"\x41" * 8, b"\x01" + bytes(7), b"\xff\xff\xff\x7f" * 2]
SEEDS = range(40 if wide(True) else 4)


def addresses_read(session, line, monkeypatch):
    """Return the words that a command reads when all that it shares with others is known already."""
    ask(line, session=session)
    memory, addresses = session.memory, set()
    with monkeypatch.context() as patch:
        for name in ("extent_at", "read"):
            original = getattr(memory, name)
            patch.setattr(memory, name, lambda at, *rest, read=original: addresses.add(at & -8) or read(at, *rest))
        shown = re.findall(r"0x[0-9a-f]+", ask(line, session=session, as_json=True).out)
    addresses.update((int(address, 16) & -8) + offset for address in shown[:40] for offset in range(0, 64, 8))
    return sorted(address for address in addresses if memory.readable(address, 8))


@pytest.mark.slow
@pytest.mark.parametrize("core", LINES)
def test_damage_is_a_problem_or_an_error_and_never_a_traceback(core, monkeypatch):
    monkeypatch.setenv("DDRSHELL_DEBUG", "1")
    session, statuses = Session(core_of(core)), set()
    for line in LINES[core]:
        session.alter([])
        places = addresses_read(session, line, monkeypatch)
        for seed in SEEDS:
            pick = random.Random(f"{line} {seed}")
            session.alter([Change(at, pick.choice(WORDS), hex(at), "", "") for at in pick.sample(places, 6)])
            statuses.add(ask(line, session=session).status)
    assert statuses - {0}

"""Seeded damage of Snap files, and of what the commands on the trace, the settings and the shared cache read."""

import random

from damage.harm import Harm, harmed
from damage.judging import capped, outcomes
from damage.targets import Recorder
from ddrshell.shell.registry import Registry
from support.cores import folder_of
from support.running import session_of
from support.traces import SCENARIO, formats

ON_A_SNAP_FILE = ["!analyze", "!events", "!coreinfo", "!flags", "!case", "!snaptrace"]
ON_A_CORE = ["!tpconfig all", "!snaptrace", "!showdumpagents", "!runtimesettings", "!threads flags"]
ON_A_CORE += ["!shrc stats", "!shrc cpstats", "!shrc aotstats", "!shrc name", "!shrc rtflags"]
SOURCES = ("buffers", "service", "trace", "trace_buffer", "settings", "layers", "entries")


def noise(pick, size):
    return pick.choice([bytes(size), b"\xff" * size, b"\x1b" * size, pick.randbytes(size)])


def assert_survived(work):
    results, death, _ = capped(work)
    assert not death and not [each for each in results if each[-1]]
    assert {0, 4} <= {status for _, _, status, _ in results}


def test_seeded_damage_of_a_snap_file(tmp_path):
    whole, lines = (folder_of("j9-25-heap-leak") / "Snap.trc").read_bytes(), [f"!trace --all -d {formats()}"]
    buffers = range(len(whole) % 8192, len(whole), 8192)

    def work():
        registry = Registry()
        for seed in range(20):
            pick, content = random.Random(seed), bytearray(whole)
            for _ in range(pick.choice((1, 5, 50))):
                start, span = pick.choice([(24, 72), *((at, size) for at in buffers for size in (64, 300, 8000))])
                at, size = start + pick.randrange(span), pick.choice((1, 4, 8))
                content[at : at + size] = noise(pick, size)
            path = tmp_path / f"{seed}.trc"
            path.write_bytes(content[: pick.randrange(len(content))] if seed % 5 == 0 else content)
            yield from ((seed, *each[:2], each.failure) for each in outcomes(registry, path, lines + ON_A_SNAP_FILE))

    assert_survived(work)


def test_seeded_damage_of_a_core():
    session, registry, recorder = session_of(SCENARIO), Registry(), Recorder()
    path, lines = session.core.plain_path, [f"!trace --all -d {formats()}", *ON_A_CORE]
    with recorder.listening():
        assert not any(each.status for each in outcomes(registry, path, lines, recorder.begin))
    sites = [reads for (code, *_), reads in recorder.reads.items() if code.co_filename[:-3].endswith(SOURCES)]

    def work():
        for seed in range(12):
            pick, changes = random.Random(seed), []
            for address, size in map(pick.choice, pick.sample(sites, 4)):
                for start, end, _, offset in session.memory.held(address, address + min(size, 8)):
                    changes.append((offset, noise(pick, end - start).hex()))
            with harmed(path, Harm(changes)):
                yield from ((seed, *each[:2], each.failure) for each in outcomes(registry, path, lines))

    assert_survived(work)

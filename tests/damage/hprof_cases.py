"""Cases on HPROF files. Their index is made from the damaged bytes, so each case opens a copy with its own cache."""

import os
import random
import tempfile
from dataclasses import asdict
from pathlib import Path

from damage import commands
from damage.harm import Harm
from damage.judging import capped, outcomes
from ddrshell.api.session import Session
from ddrshell.backends.hprof.format import HEADER, records
from ddrshell.backends.hprof.reading.outline import Outline
from ddrshell.shell.registry import Registry
from ddrshell.target.cache import cache_folder
from support.cores import core_of

FILES = ["8-g1-hprof", "25-g1-hprof"]
WORDS = ("00000000", "ffffffff", "7fffffff", "00000001", "00010000", "1b5b324a", "21", "23", "ff" * 8, "00" * 8)
RECORD_START = 48  # bytes, in which a record's tag, ids and lengths lie


class HprofSubject:
    def __init__(self, name):
        self.name, self.registry, self.session = name, Registry(), Session(core_of(name))
        address = hex(self.session.value(commands.SPECIMEN).address)
        self._places = dict.fromkeys(("object", "block", "pc", "sp"), address)
        self._places |= {"thread": hex(self.session.thread("holder").address), "thread_type": "JavaThread"}
        self._data = self.session.core.image[:]
        outline = Outline(self.session.core.image)
        outline.read(lambda _: None)
        ends = [*(start - 9 for start, _ in outline.slices), *(stop for _, stop in outline.slices), 0]
        tops = list(records(self._data, HEADER.size))
        self._starts = [outline.listed, ends, *([at for tag, at, _ in tops if tag == kind] for kind in outline.records)]
        self._heap = range(outline.slices[0][0], len(self._data))
        # This loads every module and kernel that a case needs.
        self.healthy = list(outcomes(self.registry, self.session.path, self._lines(True, self.session.path)))

    def _lines(self, costly, path):
        return [line.format_map(self._places | {"core": path}) for line in commands.lines(self.registry, costly)]

    def seeded(self, seed):
        pick = random.Random(f"{self.name} {seed}")

        def write():
            is_aimed = pick.random() < 0.5
            at = pick.choice(pick.choice(self._starts)) + pick.randrange(RECORD_START) if is_aimed else None
            data = pick.choice([*WORDS, pick.randbytes(1).hex(), pick.randbytes(pick.choice((4, 64))).hex()])
            return (pick.choice(self._heap) if at is None else at, data)

        length = pick.randrange(1, len(self._data)) if pick.random() < 0.2 else 0
        writes = [write() for _ in range(pick.choice((0, 1) if length else (1, 1, 2, 4, 16, 40)))]
        return {"seed": seed} | self.run(Harm(writes, length=length), seed % 10 == 0)

    def run(self, harm, costly=False):
        data = bytearray(self._data)
        for offset, text, *_ in harm.writes:
            data[offset : offset + len(text) // 2] = bytes.fromhex(text)
        with tempfile.TemporaryDirectory() as folder:
            path, kernels = Path(folder, "heap.hprof"), cache_folder("kernels")
            path.write_bytes(data[: harm.length or None])
            Path(folder, "kernels").symlink_to(kernels)
            lines = self._lines(costly, path)

            def work():
                os.environ["DDRSHELL_CACHE"] = folder
                return ((line, status, failure) for line, status, _, failure, _ in outcomes(self.registry, path, lines))

            found, death, seconds = capped(work)
        failures = {line: failure for line, _, failure in found if failure}
        if death:
            failures[["opening", *lines, "ending"][len(found)]] = death
        statuses = "".join(str(status) for _, status, _ in found)
        case = {"core": self.name, "harm": asdict(harm), "costly": costly}
        return case | {"failures": failures, "statuses": statuses, "seconds": round(seconds, 2)}

"""One core made ready in this process, and cases that are forked from it."""

import gc
from dataclasses import asdict
from functools import cached_property, lru_cache
from itertools import zip_longest

from damage import commands
from damage.choosing import Chooser
from damage.harm import Harm, harmed
from damage.judging import capped, outcomes
from damage.targets import Recorder, targets
from ddrshell.api.session import Session
from ddrshell.shell.registry import Registry
from support.cores import core_of, sources_beside, truth_of

CORES = [
    *("j9-8-gencon", "j9-8-balanced", "j9-8-jit", "j9-17-balanced-jit", "j9-21-gencon", "j9-8-crash"),
    *("j9-11-concurrent-scavenge", "j9-11-metronome"),
    *("8-g1-ask", "17-g1-ask", "25-g1-ask", "sample", "25-g1-crash", "21-g1-nmt-damage-free"),
    "25-g1-detail-damage-jemalloc",
    *("arm64-17-g1", "ppc64el-17-g1", "s390x-17-g1"),
]
COSTLY_EVERY = 10


class Subject:
    def __init__(self, name):
        self.name, self.registry = name, Registry()
        self.session = Session(core_of(name), sources_beside(core_of(name)))
        self.path = self.session.core.plain_path
        self._places = commands.places(self.session, truth_of(name)) | {"core": self.path}

    def lines(self, costly):
        return [line.format_map(self._places) for line in commands.lines(self.registry, costly)]

    @cached_property
    def healthy(self):
        """Making this also loads every module and kernel that a case needs."""
        (header,) = self.session.memory.pieces(int(self._places["object"], 16), 16)
        with harmed(self.path, Harm([(header.offset, "40" * 16)])):  # Some kernels run only on a damaged heap.
            list(outcomes(self.registry, self.path, ["!heapdump heap.hprof --live"]))
        self._recorder = Recorder()
        with harmed(self.path, Harm()), self._recorder.listening():
            found = list(outcomes(self.registry, self.path, self.lines(False), self._recorder.begin))
        return {outcome.line: outcome for outcome in found}

    @cached_property
    def targets(self):
        outputs = {line: outcome.output for line, outcome in self.healthy.items()}
        return targets(self.session, self._recorder, outputs)

    def working_lines(self):
        """The lines of the table, gaps unfilled, that answer in full on the healthy core."""
        statuses = self.run(Harm(), costly=True)["statuses"][1:]
        return [
            line for line, status in zip(commands.lines(self.registry, True), statuses, strict=True) if status == "0"
        ]

    def seeded(self, seed):
        harm = Chooser(self.targets, self.session.core.image, f"{self.name} {seed}").harm()
        harm.short_cuts = seed % 2 == 1
        return {"seed": seed} | self.run(harm, seed % COSTLY_EVERY == 0)

    def run(self, harm, costly=False):
        """`failures` maps lines to what went wrong. `unnoticed` has those that answer differently with status 0."""
        lines, healthy = self.lines(costly), self.healthy

        def work():
            gc.disable()
            with harmed(self.path, harm):
                for line, status, output, failure, _ in outcomes(self.registry, self.path, lines):
                    comparable = not status and line in healthy and lines.count(line) == 1
                    changed = comparable and _difference(healthy[line].output, output)
                    yield line, status, failure, changed

        gc.freeze()  # A collection in the child would copy every page that holds an object.
        try:
            found, death, seconds = capped(work, 3 * len(self.session.core.image))
        finally:
            gc.unfreeze()
        failures = {line: failure for line, _, failure, _ in found if failure}
        if death:
            failures[["opening", *lines, "ending"][len(found)]] = death
        return {
            "core": self.name,
            "harm": asdict(harm),
            "costly": costly,
            "failures": failures,
            "statuses": "".join(str(status) for _, status, _, _ in found),
            "unnoticed": {line: changed for line, _, _, changed in found if changed},
            "seconds": round(seconds, 2),
        }


subject_of = lru_cache(maxsize=3)(Subject)


def _difference(healthy, damaged):
    if healthy == damaged:
        return None
    before, after = healthy.splitlines(), damaged.splitlines()
    old, new = next((old, new) for old, new in zip_longest(before, after, fillvalue="") if old != new)
    same = next(count for count, pair in enumerate(zip_longest(old, new)) if pair[0] != pair[1])
    shown = slice(max(same - 60, 0), same + 80)
    return {"records": [len(before), len(after)], "healthy": old[shown], "damaged": new[shown]}

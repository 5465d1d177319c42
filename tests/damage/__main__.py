"""The long run: `PYTHONPATH=tests python -m damage`."""

import argparse
import json
import os
import sys
from pathlib import Path

from damage.cases import CORES, Subject
from damage.harm import Harm
from damage.hprof_cases import FILES, HprofSubject
from damage.phd_cases import PHD_FILES, PhdSubject
from support.cores import CAPTURED


def subject_for(name):
    if name in PHD_FILES:
        return PhdSubject(name)
    return HprofSubject(name) if name.endswith("-hprof") else Subject(name)


def seeded(options):
    for name in options.core or [*CORES, *FILES, *PHD_FILES]:
        subject = subject_for(name)
        yield from map(subject.seeded, range(options.first, options.first + options.cases))


def repeated(options):
    failed = [case for case in map(json.loads, options.again.read_text().splitlines()) if case["failures"]]
    for name in sorted({case["core"] for case in failed}):
        subject = subject_for(name)
        for case in (case for case in failed if case["core"] == name):
            yield {"seed": case["seed"]} | subject.run(Harm(**case["harm"]), case["costly"])


def main():
    parser = argparse.ArgumentParser(prog="python -m damage", description=__doc__)
    parser.add_argument("--core", action="append", help="a name as in tests/support/cores.py; may be repeated")
    parser.add_argument("--cases", type=int, default=250, help="for each core")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--log", type=Path, default=CAPTURED / "damage.jsonl", help="gets a line for each case")
    parser.add_argument("--again", type=Path, metavar="LOG", help="run the cases that failed in this log")
    options = parser.parse_args()
    os.environ.setdefault("DDRSHELL_CACHE", str(CAPTURED / "cache"))
    options.log.parent.mkdir(parents=True, exist_ok=True)
    count = failed = 0
    with options.log.open("a") as log:
        for case in repeated(options) if options.again else seeded(options):
            print(json.dumps(case), file=log, flush=True)
            count, failed = count + 1, failed + bool(case["failures"])
            for line, failure in list(case["failures"].items())[:1]:
                print(f"{case['core']}, seed {case['seed']}: {line}\n{failure}", flush=True)
    print(f"{count:,} cases, {failed:,} failed; each is in {options.log}")
    return bool(failed)


sys.exit(main())

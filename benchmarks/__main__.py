"""Runs the benchmarks and prints a Markdown table. The status is 1 if one misses its target or cannot run."""

import argparse
import os
import sys

import pytest

from benchmarks import heap_size, stacks, startup
from support.cores import CAPTURED

BENCHMARKS = {"startup": startup, "heap_size": heap_size, "stacks": stacks}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; all by default")
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"no benchmark {unknown[0]!r}; there are {', '.join(BENCHMARKS)}")
    os.environ["DDRSHELL_CACHE"] = str(CAPTURED / "cache")
    print("| What | Time | Against | Time | Ratio | Target | Result |\n|---|--:|---|--:|--:|--:|---|")
    met = [_report(name) for name in names]
    return 0 if all(met) else 1


def _report(name: str) -> bool:
    try:
        results = list(BENCHMARKS[name].measure())
    except pytest.skip.Exception as missing:
        print(f"{name} cannot run: {missing}", file=sys.stderr)
        return False
    for result in results:
        times = f"{result.seconds * 1000:,.0f} ms | {result.peer} | {result.peer_seconds * 1000:,.0f} ms"
        outcome = "met" if result.ratio <= result.limit else "missed"
        print(f"| {result.what} | {times} | {result.ratio:.2f} | {result.limit:.2f} | {outcome} |", flush=True)
    return all(result.ratio <= result.limit for result in results)


sys.exit(main())

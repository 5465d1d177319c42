"""Runs the benchmarks and prints a Markdown table. The status is 1 if one misses its target or cannot run."""

import argparse
import os
import sys

import pytest

from benchmarks import (
    byte_order,
    first_run,
    heap,
    heap_size,
    memory,
    native_memory,
    phd,
    real_heap,
    shapes,
    sources,
    sql,
    startup,
    thread_dumps,
)
from support.cores import CAPTURED

BENCHMARKS = {
    "startup": startup,
    "heap_size": heap_size,
    "native_memory": native_memory,
    "sources": sources,
    "first_run": first_run,
    "real_heap": real_heap,
    "phd": phd,
    "shapes": shapes,
    "sql": sql,
    "byte_order": byte_order,
    "memory": memory,
    "heap": heap,
    "thread_dumps": thread_dumps,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; all by default")
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"no benchmark {unknown[0]!r}; there are {', '.join(BENCHMARKS)}")
    os.environ["DDRSHELL_CACHE"] = str(CAPTURED / "cache")
    print("| What | Ours | Against | Theirs | Ratio | Target | Result |\n|---|--:|---|--:|--:|--:|---|")
    met = [_report(name) for name in names]
    return 0 if all(met) else 1


def _report(name: str) -> bool:
    met = True
    try:
        for result in BENCHMARKS[name].measure():
            is_met = result.limit is None or result.ratio <= result.limit
            met &= is_met
            ours, theirs = (
                f"{value:,.{2 if value < 30 else 0}f} {result.unit}" for value in (result.ours, result.theirs)
            )
            ratios = " | ".join(map(_ratio_text, (result.ratio, result.limit)))
            outcome = "met" if is_met else "missed"
            print(f"| {result.what} | {ours} | {result.peer} | {theirs} | {ratios} | {outcome} |", flush=True)
    except pytest.skip.Exception as missing:
        print(f"{name} cannot run: {missing}", file=sys.stderr)
        return False
    return met


def _ratio_text(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.2f}" if value > 0.1 else f"1/{1 / value:.0f}"


sys.exit(main())

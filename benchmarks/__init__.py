"""Whole-process timings, each as a ratio to a peer in the same run: python -m benchmarks [NAME...]"""

import sys
from pathlib import Path

# The benchmarks take their cores and JDKs from where the tests do.
sys.path.append(str(Path(__file__).parents[1] / "tests"))

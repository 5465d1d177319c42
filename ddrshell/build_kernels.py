"""Builds the kernels that come with the package: python -m ddrshell.build_kernels [--list] [FOLDER]"""

import argparse
import os
import pkgutil
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from ddrshell.analysis.heap import kernels as heap_kernels
from ddrshell.compiled.calling import KERNELS
from ddrshell.compiled.loading import BASELINE, BUILT, compiled_for
from ddrshell.compiled.naming import code_name
from ddrshell.compiled.signatures import Signature, signatures_of
from ddrshell.plumbing.cpu_limits import usable_cpus

# By name, as nothing may import a backend.
BACKEND_KERNELS = ("ddrshell.backends.hprof.kernels", "ddrshell.backends.phd.kernels")
MAX_PROCESSES = 8  # Each takes about 300 MB.


@cache
def all_kernels() -> dict[str, tuple[Callable[..., Any], Signature]]:
    """Return each kernel with each of its signatures, by the name of its code."""
    for package in (heap_kernels, *map(import_module, BACKEND_KERNELS)):
        for module in pkgutil.iter_modules(getattr(package, "__path__", []), f"{package.__name__}."):
            import_module(module.name)
    return {code_name(each, signature): (each, signature) for each in KERNELS for signature in signatures_of(each)}


def build(folder: Path) -> None:
    """Compile the kernels that the folder lacks."""
    # numba tunes its loops for the processor that these name.
    os.environ.update(NUMBA_CPU_NAME=BASELINE.name, NUMBA_CPU_FEATURES=BASELINE.features)
    folder.mkdir(exist_ok=True)
    missing = [name for name in all_kernels() if not (folder / name).exists()]
    with ProcessPoolExecutor(min(usable_cpus(), MAX_PROCESSES)) as pool:
        list(pool.map(partial(_build_one, folder), missing))


def _build_one(folder: Path, name: str) -> None:
    unfinished = folder / f"{name}.{os.getpid()}"
    unfinished.write_bytes(compiled_for(BASELINE, *all_kernels()[name]))
    unfinished.replace(folder / name)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ddrshell.build_kernels", description="Compile the heap kernels.")
    parser.add_argument("folder", nargs="?", type=Path, default=BUILT, help="where to put them; by default the package")
    parser.add_argument("--list", action="store_true", help="only name the file of each")
    arguments = parser.parse_args()
    if arguments.list:
        print(*all_kernels(), sep="\n")
    else:
        build(arguments.folder)


if __name__ == "__main__":
    main()

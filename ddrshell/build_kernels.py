"""Compiles every kernel into the cache, so that no command has to: python -m ddrshell.build_kernels [--list]"""

import argparse
import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import Any

from ddrshell.analysis.heap import kernels as heap_kernels
from ddrshell.compiled.calling import INLINED, KERNELS
from ddrshell.compiled.loading import machine_code
from ddrshell.compiled.signatures import Signature, signatures_of
from ddrshell.plumbing.progress import progress

# By name, as nothing may import a backend.
BACKEND_KERNELS = ("ddrshell.backends.hprof.reading.kernels", "ddrshell.backends.phd.kernels")


def all_kernels() -> list[tuple[Callable[..., Any], Signature]]:
    """Return each kernel with each of its signatures."""
    for module in pkgutil.iter_modules(heap_kernels.__path__, f"{heap_kernels.__name__}."):
        import_module(module.name)
    for name in BACKEND_KERNELS:
        import_module(name)
    return [(function, signature) for function in KERNELS for signature in signatures_of(function)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ddrshell.build_kernels", description="Compile the heap kernels.")
    parser.add_argument("--list", action="store_true", help="only name each kernel, once for each of its signatures")
    only_lists, kernels = parser.parse_args().list, all_kernels()
    if only_lists:
        print(*(f"{function.__module__}.{function.__name__}" for function, _ in kernels), sep="\n")
        return
    with progress("Compiling kernels", len(kernels)) as show:
        for done, (function, signature) in enumerate(kernels, 1):
            machine_code(function, signature, INLINED)
            show(done)


if __name__ == "__main__":
    main()

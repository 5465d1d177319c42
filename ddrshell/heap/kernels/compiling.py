"""Compiles kernels with numba, and keeps the machine code in the private cache."""

import hashlib
import shutil
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from ddrshell.dump.cache import cache_folder
from ddrshell.progress import notice

Function = TypeVar("Function", bound=Callable[..., Any])
# With no runtime, numba counts no references to arrays, which would cost more than the work itself.
OPTIONS = {"nogil": True, "boundscheck": True, "_nrt": False, "error_model": "numpy"}
UNUSED_SECONDS = 7 * 24 * 3600


@cache
def _code_folder() -> str:
    """Named for all the kernels' source, as numba misses a change to a function that another file calls."""
    sources = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    try:
        folder = cache_folder("kernels") / hashlib.sha256(sources).hexdigest()[:16]
        folder.mkdir(exist_ok=True)
        folder.touch()
        for other in folder.parent.iterdir():
            if other.stat().st_mtime < time.time() - UNUSED_SECONDS:
                shutil.rmtree(other, ignore_errors=True)
    except OSError:
        return ""
    return str(folder)


def kernel(function: Function) -> Function:
    """A loop that Python calls. It runs without the GIL."""
    outer, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _code_folder()
    try:
        return cast(Function, numba.njit(cache=bool(_code_folder()), **OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = outer


def inlined(function: Function) -> Function:
    """A part of kernels. Python cannot call it."""
    options = OPTIONS | {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


class _Announcer(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.announced = True
            kept = "this happens once" if _code_folder() else "the cache cannot be written, so it will happen again"
            notice(f"compiling heap kernels, which takes some seconds; {kept}")

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Announcer())

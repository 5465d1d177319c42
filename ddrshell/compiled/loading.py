"""Keeps kernels' machine code in the private cache, and loads it.

numba's own cache would need numba to be imported and set up, which takes longer than walking 20 million objects.
"""

import json
import os
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ddrshell.errors import needing
from ddrshell.progress import notice
from ddrshell.target.cache import Key, cache_key
from ddrshell.target.cache.folders import KERNELS, usable_folder
from ddrshell.target.cache.values import recall, remember

with needing("llvmlite", "walking a heap"):
    from llvmlite import binding

Code = tuple[dict[str, Any], bytes]  # how to call it, and an object file
COMPILER = ("numba", "llvmlite")
_engines: list[Any] = []  # Each owns the memory that its code is in.


def compiled_here(function: Callable[..., Any], arguments: Sequence[Any], parts: Sequence[Callable[..., Any]]) -> Code:
    _announce()
    with needing("numba", "walking a heap"):
        from ddrshell.compiled.compiling import compiled

    return compiled(function, arguments, parts, _target())


def stored(function: Callable[..., Any], kinds: object) -> Code | None:
    """Return the code that an earlier run made for arguments of these kinds, or None."""
    content = recall(KERNELS, _key(function, kinds))
    if content is None:
        return None
    call, _, code = content.partition(b"\n")
    return json.loads(call), code


def store(function: Callable[..., Any], kinds: object, code: Code) -> None:
    call, object_file = code
    remember(KERNELS, _key(function, kinds), json.dumps(call).encode() + b"\n" + object_file)


def loaded(code: Code) -> int:
    """The address of the code, once it is in this process."""
    call, object_file = code
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _target())
    engine.add_object_file(binding.ObjectFileRef.from_data(object_file))
    engine.finalize_object()
    _engines.append(engine)
    return int(engine.get_function_address(call["symbol"]))


@cache
def compiler() -> str:
    from importlib.metadata import version

    return f"numba {version('numba')} with llvmlite {version('llvmlite')}"


def _key(function: Callable[..., Any], kinds: object) -> Key:
    """Return a kernel's key. Its parts are all in its own folder, and a home folder may serve several processors."""
    code = [Path(function.__code__.co_filename).parent, Path(__file__).parent]
    return cache_key(function.__name__, [], code, function.__module__, kinds, _installed_compiler(), _processor())


@cache
def _installed_compiler() -> list[tuple[str, int]]:
    """Return the compiler's files and their times. To ask for its versions takes longer than to load the kernels."""
    specs = map(find_spec, COMPILER)
    return [(spec.origin, os.stat(spec.origin).st_mtime_ns) for spec in specs if spec and spec.origin]


@cache
def _processor() -> tuple[str, str]:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


def _target() -> Any:
    name, features = _processor()
    return binding.Target.from_default_triple().create_target_machine(name, features, opt=3, jit=True)


@cache
def _announce() -> None:
    kept = "this happens once" if usable_folder(KERNELS) else "the cache cannot be used, so it will happen again"
    notice(f"compiling heap kernels, which takes some seconds; {kept}")

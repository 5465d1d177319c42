"""Keeps kernels' machine code in the private cache, and loads it.

numba's own cache would need numba to be imported and set up, which takes longer than walking 20 million objects.
"""

import os
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from ddrshell.compiled.signatures import Signature
from ddrshell.plumbing.errors import needing
from ddrshell.plumbing.progress import notice
from ddrshell.target.cache import Key, cache_key
from ddrshell.target.cache.folders import KERNELS, usable_folder
from ddrshell.target.cache.values import recall, remember

with needing("llvmlite", "walking a heap"):
    from llvmlite import binding

COMPILER = ("numba", "llvmlite")
_engines: list[Any] = []  # Each owns the memory that its code is in.


class MachineCode(NamedTuple):
    symbol: bytes
    object_file: bytes


def machine_code(
    function: Callable[..., Any], signature: Signature, inlined: Sequence[Callable[..., Any]]
) -> MachineCode:
    """Return a kernel's code from the cache, or compile it and keep it there."""
    key = _key(function, signature)
    if (content := recall(KERNELS, key)) is None:
        _announce()
        with needing("numba", "walking a heap"):
            from ddrshell.compiled.compiling import compile_kernel

        symbol, object_file = compile_kernel(function, signature, inlined, _target())
        remember(KERNELS, key, content := symbol.encode() + b"\n" + object_file)
    return MachineCode(*content.split(b"\n", 1))


def load(code: MachineCode) -> int:
    """Load the code into this process, and return the address of its entry point."""
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _target())
    engine.add_object_file(binding.ObjectFileRef.from_data(code.object_file))
    engine.finalize_object()
    _engines.append(engine)
    return int(engine.get_function_address(code.symbol.decode()))


def _key(function: Callable[..., Any], signature: Signature) -> Key:
    """Return a kernel's key. It may import constants from other folders, and a cache may serve several processors."""
    code = [Path(function.__code__.co_filename).parent, Path(__file__).parent]
    constants = [item for item in function.__globals__.items() if type(item[1]) is int]
    options = function.__module__, signature, constants, _installed_compiler(), _processor()
    return cache_key(function.__name__, [], code, *options)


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

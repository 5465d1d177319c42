"""Finds a kernel's machine code, and loads it.

It comes built with the package. For a processor that this was not built for, it is compiled and kept in the cache.
numba's own cache would need numba to be imported and set up, which takes longer than walking 20 million objects.
"""

import os
import platform
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ddrshell.compiled.naming import code_name
from ddrshell.compiled.signatures import Signature
from ddrshell.plumbing.errors import needing
from ddrshell.plumbing.progress import notice
from ddrshell.target.cache import cache_key
from ddrshell.target.cache.folders import KERNELS, usable_folder
from ddrshell.target.cache.values import recall, remember

with needing("llvmlite", "walking a heap"):
    from llvmlite import binding

BUILT = Path(__file__).with_name("built")
_engines: list[Any] = []  # Each owns the memory that its code is in.


class Processor(NamedTuple):
    """In LLVM's words."""

    name: str
    features: str = ""


class MachineCode(NamedTuple):
    symbol: bytes
    object_file: bytes


# What the package is built for: on x86-64, what Intel has had since 2013 and AMD since 2015.
X86_64 = Processor("x86-64", "+avx,+avx2,+bmi,+bmi2,+lzcnt,+movbe,+popcnt,+sse3,+sse4.1,+sse4.2,+ssse3")
BASELINE = X86_64 if platform.machine() == "x86_64" else Processor("generic")


def machine_code(function: Callable[..., Any], signature: Signature) -> MachineCode:
    name, host = code_name(function, signature), _host()
    if set(BASELINE.features.split(",")) <= {"", *host.features.split(",")}:
        with suppress(FileNotFoundError):
            return MachineCode(*(BUILT / name).read_bytes().split(b"\n", 1))
    key = cache_key(function.__name__, [], [], name, host)
    if (content := recall(KERNELS, key)) is None:
        _announce()
        remember(KERNELS, key, content := compiled_for(host, function, signature))
    return MachineCode(*content.split(b"\n", 1))


def compiled_for(processor: Processor, function: Callable[..., Any], signature: Signature) -> bytes:
    """Return a line with the entry point's symbol, and then the object file."""
    with needing("numba", "walking a heap"):
        from ddrshell.compiled.compiling import compile_kernel

    symbol, object_file = compile_kernel(function, signature, _target(processor))
    return symbol.encode() + b"\n" + object_file


def load(code: MachineCode) -> int:
    """Load the code into this process, and return the address of its entry point."""
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _target(_host()))
    engine.add_object_file(binding.ObjectFileRef.from_data(code.object_file))
    engine.finalize_object()
    _engines.append(engine)
    return int(engine.get_function_address(code.symbol.decode()))


@cache
def _host() -> Processor:
    """Return this machine's processor, or the one that numba's own variables put in its place."""
    if name := os.environ.get("NUMBA_CPU_NAME"):
        return Processor(name, os.environ.get("NUMBA_CPU_FEATURES", ""))
    return Processor(binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten())


def _target(processor: Processor) -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_default_triple().create_target_machine(*processor, opt=3, jit=True)


@cache
def _announce() -> None:
    kept = "each is kept for next time" if usable_folder(KERNELS) else "the cache cannot be used to keep them"
    notice(f"compiling heap kernels for this processor, which takes some seconds; {kept}")

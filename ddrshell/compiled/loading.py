"""Keeps kernels' machine code in the private cache, and loads it.

numba's own cache would need numba to be imported and set up, which takes longer than walking 20 million objects.
"""

import hashlib
import json
import os
import shutil
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from llvmlite import binding

from ddrshell import __version__
from ddrshell.errors import ShellError
from ddrshell.outputs import new_file
from ddrshell.progress import notice
from ddrshell.target.cache import read_private, require_private, usable_folder

Code = tuple[dict[str, Any], bytes]  # how to call it, and an object file
COMPILER = ("numba", "llvmlite")
UNUSED_SECONDS = 7 * 24 * 3600
_engines: list[Any] = []  # Each owns the memory that its code is in.


def compiled_here(function: Callable[..., Any], arguments: Sequence[Any], parts: Sequence[Callable[..., Any]]) -> Code:
    _announce()
    from ddrshell.compiled.compiling import compiled

    return compiled(function, arguments, parts, _target())


def stored(function: Callable[..., Any], kinds: object) -> Code | None:
    """The code that an earlier run made for arguments of these kinds."""
    folder = _code_folder()
    content = read_private(folder / _file_name(function, kinds)) if folder else None
    with suppress(ValueError, zlib.error):  # zlib's checksum catches a file that was cut or altered.
        call, _, code = zlib.decompress(content or b"").partition(b"\n")
        return json.loads(call), code
    return None


def store(function: Callable[..., Any], kinds: object, code: Code) -> None:
    if folder := _code_folder():
        call, object_file = code
        path = folder / _file_name(function, kinds)
        with suppress(OSError, ShellError), new_file(path, (), overwrite=True) as file:
            file.write(zlib.compress(json.dumps(call).encode() + b"\n" + object_file))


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


def _file_name(function: Callable[..., Any], kinds: object) -> str:
    source = _digest(Path(function.__code__.co_filename).parent)
    return f"{function.__name__}-{source}-{zlib.crc32(repr((function.__module__, kinds)).encode()):08x}"


@cache
def _digest(folder: Path) -> str:
    """A kernel's parts are all in its own folder."""
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(folder.glob("*.py")))).hexdigest()[:16]


@cache
def _processor() -> tuple[str, str]:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


def _target() -> Any:
    name, features = _processor()
    return binding.Target.from_default_triple().create_target_machine(name, features, opt=3, jit=True)


def _code_folder() -> Path | None:
    """Looked for at each use, as the cache may be cleared or opened to others during a run."""
    kernels = usable_folder("kernels")
    if kernels is None:
        return None
    folder = kernels / _key()
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        require_private(folder, folder.stat())
        folder.touch()
        for other in folder.parent.iterdir():
            if other.stat().st_mtime < time.time() - UNUSED_SECONDS:
                shutil.rmtree(other, ignore_errors=True)
    except OSError:
        return None
    return folder


@cache
def _key() -> str:
    """Of the release, the compiler and the processor: a home folder may serve several machines."""
    # Asking for their versions would take longer than loading the kernels does.
    installed = [
        (spec.origin, os.stat(spec.origin).st_mtime_ns) for spec in map(find_spec, COMPILER) if spec and spec.origin
    ]
    parts = __version__, _digest(Path(__file__).parent), installed, _processor()
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@cache
def _announce() -> None:
    kept = "this happens once" if _code_folder() else "the cache cannot be used, so it will happen again"
    notice(f"compiling heap kernels, which takes some seconds; {kept}")

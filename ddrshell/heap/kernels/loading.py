"""Keeps kernels' machine code in the private cache, and loads it.

numba's own cache would need numba to be imported and set up, which takes longer than walking 20 million objects.
"""

import hashlib
import json
import shutil
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from llvmlite import binding

from ddrshell.dump.cache import cache_folder
from ddrshell.errors import ShellError
from ddrshell.outputs import new_file
from ddrshell.progress import notice

UNUSED_SECONDS = 7 * 24 * 3600
_engines: list[Any] = []  # Each owns the memory that its code is in.


def loaded(
    function: Callable[..., Any], arguments: Sequence[Any], kinds: object, parts: Sequence[Callable[..., Any]]
) -> tuple[dict[str, Any], int]:
    """How to call the code for arguments of these kinds, and its address."""
    folder = _code_folder()
    path = folder and folder / f"{function.__name__}-{zlib.crc32(repr((function.__module__, kinds)).encode()):08x}"
    found = _stored(path) if path else None
    if found is None:
        _announce()
        from ddrshell.heap.kernels.compiling import compiled

        found = compiled(function, arguments, parts, _target())
        if path:
            with suppress(OSError, ShellError), new_file(path, (), overwrite=True) as file:
                file.write(zlib.compress(json.dumps(found[0]).encode() + b"\n" + found[1]))
    call, code = found
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _target())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append(engine)
    return call, engine.get_function_address(call["symbol"])


def _stored(path: Path) -> tuple[dict[str, Any], bytes] | None:
    with suppress(OSError, ValueError, zlib.error):  # zlib's checksum catches a file that was cut or altered.
        call, _, code = zlib.decompress(path.read_bytes()).partition(b"\n")
        return json.loads(call), code
    return None


@cache
def _processor() -> tuple[str, str]:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


def _target() -> Any:
    name, features = _processor()
    return binding.Target.from_default_triple().create_target_machine(name, features, opt=3, jit=True)


@cache
def _code_folder() -> Path | None:
    """Named for all the kernels' source, and for the processor, as a home folder may serve several machines."""
    sources = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    try:
        folder = cache_folder("kernels") / hashlib.sha256(sources + repr(_processor()).encode()).hexdigest()[:16]
        folder.mkdir(mode=0o700, exist_ok=True)
        folder.touch()
        for other in folder.parent.iterdir():
            if other.stat().st_mtime < time.time() - UNUSED_SECONDS:
                shutil.rmtree(other, ignore_errors=True)
    except OSError:
        return None
    return folder


@cache
def _announce() -> None:
    kept = "this happens once" if _code_folder() else "the cache cannot be written, so it will happen again"
    notice(f"compiling heap kernels, which takes some seconds; {kept}")

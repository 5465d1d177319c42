"""Names a kernel's machine code after all that it is made from, so that stale code is never loaded."""

import hashlib
import platform
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from ddrshell.compiled.calling import INLINED
from ddrshell.compiled.signatures import Signature, TupleType

COMPILER_FILES = ("arrays.py", "compiling.py", "machine.py", "signatures.py")


def code_name(function: Callable[..., Any], signature: Signature) -> str:
    parts = (
        _module_digest(function.__module__),
        signature,
        list(_field_names(signature)),
        sys.platform,
        platform.machine(),
    )
    return f"{function.__name__}-{hashlib.sha256(repr(parts).encode()).hexdigest()[:24]}"


def _field_names(values: Signature) -> Iterator[str]:
    for value in values:
        if isinstance(value, TupleType):
            yield from getattr(value.kind, "_fields", ())
            yield from _field_names(value.items)


@cache
def _module_digest(name: str) -> str:
    """Return a digest of a module of kernels, and of the constants and inlined functions that it imports."""
    module = sys.modules[name]
    files, parts = {Path(__file__).with_name(each) for each in COMPILER_FILES}, list[object]()
    for key, value in vars(module).items():
        if type(value) is int:
            parts.append((key, value))
        elif any(value is each for each in INLINED) and value.__module__ != name:
            parts.append(_module_digest(value.__module__))
        elif isinstance(value, ModuleType) and value.__name__.startswith("ddrshell."):
            parts.append([item for item in vars(value).items() if type(item[1]) is int])
    files.add(Path(str(module.__file__)))
    parts += sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in files)
    return hashlib.sha256(repr(parts).encode()).hexdigest()

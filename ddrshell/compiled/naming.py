"""Names a kernel's machine code after all that it is made from, so that stale code is never loaded."""

import hashlib
import platform
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from ddrshell.compiled.calling import INLINED
from ddrshell.compiled.signatures import Signature

COMPILER_FILES = ("arrays.py", "compiling.py", "machine.py", "signatures.py")


def code_name(function: Callable[..., Any], signature: Signature) -> str:
    parts = _module_digest(function.__module__), signature, sys.platform, platform.machine()
    return f"{function.__name__}-{hashlib.sha256(repr(parts).encode()).hexdigest()[:24]}"


@cache
def _module_digest(name: str) -> str:
    """Return a digest of a module of kernels, and of the constants, tables and inlined functions that it imports."""
    module = sys.modules[name]
    files, parts = {Path(__file__).with_name(each) for each in COMPILER_FILES}, list[object]()
    for key, value in vars(module).items():
        if type(value) is int:
            parts.append((key, value))
        elif any(value is each for each in INLINED) and value.__module__ != name:
            parts.append(_module_digest(value.__module__))
        elif isinstance(value, ModuleType | type):
            owner = value if isinstance(value, ModuleType) else sys.modules[value.__module__]
            if owner.__name__.startswith("ddrshell."):
                files.add(Path(str(owner.__file__)))
    files.add(Path(str(module.__file__)))
    parts += sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in files)
    return hashlib.sha256(repr(parts).encode()).hexdigest()

"""Demangles C++ names with LIEF, in a process of its own.

A mangled name can refer to its own parts, so a damaged one of 200 bytes may stand for terabytes of text. Nothing can
interrupt the demangler, but a process can be ended.
"""

import json
import sys
from collections.abc import Iterable

MAX_MANGLED = 2000  # The demangler recurses on the name's nesting.
MAX_DEMANGLED = 1 << 16
SECONDS = 20  # libjvm's names take less than one.


class DemanglerStopped(Exception):
    """The demangler ran out of time, or died."""


def demangled(linker_names: Iterable[str]) -> dict[str, str]:
    """The readable form of each C++ name among them."""
    import subprocess

    mangled = sorted({name for name in linker_names if name.startswith("_Z") and len(name) <= MAX_MANGLED})
    if not mangled:
        return {}
    command = [sys.executable, "-P", __file__]
    try:
        done = subprocess.run(command, input=json.dumps(mangled).encode(), capture_output=True, timeout=SECONDS)
    except subprocess.TimeoutExpired:
        raise DemanglerStopped(f"the demangler took more than {SECONDS} s") from None
    if done.returncode:
        raise DemanglerStopped(f"the demangler ended with status {done.returncode}")
    return dict(zip(mangled, json.loads(done.stdout), strict=True))


def _demangle_standard_input() -> None:
    import lief

    lief.logging.disable()
    symbol, names = lief.ELF.Symbol(), []
    for mangled in json.load(sys.stdin):
        symbol.name = mangled
        name = symbol.demangled_name if mangled.isascii() else ""
        names.append(name if 0 < len(name) <= MAX_DEMANGLED else mangled)
    json.dump(names, sys.stdout)


if __name__ == "__main__":
    _demangle_standard_input()

"""Has LIEF read a library's symbols and demangle their names, in a process of its own.

LIEF follows a library's counts and hash chains, and a mangled name of 200 bytes may stand for terabytes of text.
Nothing can interrupt it there, but a process can be ended.
"""

import json
import sys
from typing import Any

MAX_MANGLED = 2000  # The demangler recurses on the name's nesting.
MAX_DEMANGLED = 1 << 16
SECONDS = 60  # libjvm takes about two.


class LiefStopped(Exception):
    """LIEF's process ran out of time, or died."""


def symbols_of_file(path: str) -> dict[str, Any]:
    """Return `entries` (value, size, whether it is code, linker name), `has_locals` and `demangled`."""
    return _ask_lief({"path": path})


def demangled(linker_names: list[str]) -> dict[str, str]:
    """Return the readable form of each C++ name among these."""
    mangled = [name for name in linker_names if name.startswith("_Z")]
    names: dict[str, str] = _ask_lief({"names": mangled})["demangled"] if mangled else {}
    return names


def _ask_lief(question: dict[str, Any]) -> dict[str, Any]:
    import subprocess

    command = [sys.executable, "-P", __file__]
    try:
        done = subprocess.run(command, input=json.dumps(question).encode(), capture_output=True, timeout=SECONDS)
    except subprocess.TimeoutExpired:
        raise LiefStopped(f"LIEF took more than {SECONDS} s") from None
    if done.returncode:
        raise LiefStopped(f"LIEF ended with status {done.returncode}")
    return dict(json.loads(done.stdout))


def _answer(question: dict[str, Any]) -> dict[str, Any]:
    import lief

    lief.logging.disable()
    entries, has_locals = _read(question["path"]) if "path" in question else ([], False)
    symbol, names = lief.ELF.Symbol(), {}
    for mangled in {*question.get("names", ()), *(entry[3] for entry in entries)}:
        if mangled.startswith("_Z") and len(mangled) <= MAX_MANGLED and mangled.isascii():
            symbol.name = mangled
            if 0 < len(name := symbol.demangled_name) <= MAX_DEMANGLED:
                names[mangled] = name
    return {"entries": entries, "has_locals": has_locals, "demangled": names}


def _read(path: str) -> tuple[list[tuple[int, int, bool, str]], bool]:
    import lief

    config = lief.ELF.ParserConfig()
    config.parse_relocations = config.parse_overlay = config.parse_symbol_versions = config.parse_notes = False
    binary = lief.ELF.parse(path, config)
    if binary is None:
        return [], False
    defined = (symbol for symbol in binary.symbols if symbol.shndx and (symbol.is_function or symbol.is_variable))
    entries = [(each.value, each.size, each.is_function, str(each.name).partition("@")[0]) for each in defined]
    return entries, bool(len(binary.symtab_symbols))


if __name__ == "__main__":
    json.dump(_answer(json.load(sys.stdin)), sys.stdout)

"""Recognises one of the parts that `split` and its like cut a dump into."""

import re
import shlex
from pathlib import Path
from string import ascii_lowercase, digits

from ddrshell.plumbing.errors import CannotOpen
from ddrshell.target import elf_format as elf
from ddrshell.target.containers.kinds import HPROF_MAGIC, is_container
from ddrshell.target.elf_core.other_files import LOOKED_AT

COUNTER = re.compile(r"[a-z]{2}$|[0-9]{1,3}$")


def next_part(name: str, step: int = 1) -> str | None:
    """Return the next name in a series such as xaa, xab or core.001, core.002; with a step of -1, the one before."""
    counter = COUNTER.search(name)
    if counter is None:
        return None
    alphabet = digits if counter[0].isdigit() else ascii_lowercase
    stepped, carry = "", step
    for letter in reversed(counter[0]):
        carry, position = divmod(alphabet.index(letter) + carry, len(alphabet))
        stepped = alphabet[position] + stepped
    return None if carry else name[: counter.start()] + stepped


def refuse_a_part(path: Path) -> None:
    """Raise CannotOpen if the file is one part of a dump whose other parts lie beside it."""
    first = path
    while not _begins_a_dump(first):
        before = _neighbour(first, -1)
        if before is None:
            return
        first = before
    parts, size = [first], first.stat().st_size
    # All parts but the last have the same size. With `split -n`, the last also takes the remainder.
    while parts[-1].stat().st_size == size and (after := _neighbour(parts[-1], 1)):
        if after.stat().st_size > size + len(parts) or _begins_a_dump(after):
            break
        parts.append(after)
    if len(parts) > 1 and path in parts:
        names = [shlex.quote(str(part)) for part in parts]
        listed = " ".join(names if len(names) <= 4 else [*names[:2], "...", names[-1]])
        raise CannotOpen(f"it is one of {len(parts)} parts of a dump; join the parts first: cat {listed} > whole")


def _neighbour(path: Path, step: int) -> Path | None:
    name = next_part(path.name, step)
    return path.with_name(name) if name and path.with_name(name).is_file() else None


def _begins_a_dump(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(LOOKED_AT)
    return elf.is_core(start) or start.startswith(HPROF_MAGIC) or is_container(start)

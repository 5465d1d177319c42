from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from ddrshell.api import Fields, Record, Session, row, size_text
from ddrshell.target.cache import cleaning, folders

PARTS = {
    folders.UNPACKED: "unpacked dumps, HPROF indexes, object graphs",
    folders.FACTS: "what was found in dumps and libraries",
    folders.KERNELS: "compiled heap kernels",
    folders.SCRATCH: "what running queries spill",
}


class CacheFields(Fields, kind="cache"):
    path: Path
    bytes: int


def run(session: Session, *, clear: Annotated[bool, "empty it first"] = False) -> Iterator[Record]:
    """Show or clear the private disk cache.

    All of it can be made again. Clearing leaves what an open dump is using, and any file that ddrshell did not make.
    It needs no dump: ddrshell -c '!cache --clear'.

    Example:
        !cache
    """
    if clear:
        cleaning.clear()
    for name, purpose in PARTS.items():
        folder, size = folders.cache_root() / name, sum(map(folders.disk_use, folders.own_items(name)))
        yield row(CacheFields(path=folder, bytes=size), {"size": size_text(size), "holds": purpose, "folder": folder})

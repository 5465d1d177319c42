import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from ddrshell.api import Fields, Record, Session, row, size_text
from ddrshell.target.cache import cache_root, disk_use
from ddrshell.target.containers import store

PARTS = {
    "unpacked": "unpacked dumps, HPROF indexes, object graphs",
    "facts": "what was found in dumps and libraries",
    "kernels": "compiled heap kernels",
}


class CacheFields(Fields, kind="cache"):
    path: Path
    bytes: int


def run(session: Session, *, clear: Annotated[bool, "empty it first"] = False) -> Iterator[Record]:
    """Show or clear the private disk cache.

    All of it can be made again. Clearing leaves only what an open dump is using. It needs no dump:
    ddrshell -c '!cache --clear'.

    Example:
        !cache
    """
    if clear:
        store.clear()
    for name, purpose in PARTS.items():
        folder = cache_root() / name
        if clear and name != "unpacked":
            shutil.rmtree(folder, ignore_errors=True)
        size = disk_use(folder)
        yield row(CacheFields(path=folder, bytes=size), {"size": size_text(size), "holds": purpose, "folder": folder})

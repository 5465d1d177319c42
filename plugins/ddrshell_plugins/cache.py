import shutil
from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Record, Session, row
from ddrshell.dump.cache import cache_root, disk_use
from ddrshell.dump.containers import store
from ddrshell.text import size_text

PARTS = {
    "unpacked": "compressed dumps, unpacked",
    "facts": "what was found in dumps and libraries",
    "kernels": "compiled heap kernels",
}


def run(session: Session, *, clear: Annotated[bool, "empty it first"] = False) -> Iterator[Record]:
    """Show or clear the private disk cache.

    All of it can be made again. Clearing leaves only the unpacked copy of a dump that is open. It needs no dump:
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
        yield row("cache", {"size": size_text(size), "holds": purpose, "folder": folder}, path=folder, bytes=size)

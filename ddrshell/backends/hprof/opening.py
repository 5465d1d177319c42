"""The reader of HPROF files. From JDK 22, a JVM that is killed while it writes one leaves parts beside it."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ddrshell.backends.hprof.file import HprofFile
from ddrshell.backends.hprof.vm import Hprof
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.target.containers.contents import Contents
from ddrshell.target.containers.kinds import HPROF_MAGIC
from ddrshell.target.dump_file import unpacked
from ddrshell.target.sniffing import Format
from ddrshell.target.sources import Sources

find_vm = Hprof


def open_file(path: Path, sources: Sources, contents: Contents) -> HprofFile:
    parts = _unmerged_parts(path)
    if contents.blocks:
        from ddrshell.target.containers.gzip_blocks import BrokenBlock

        with suppress(BrokenBlock):
            if not parts:
                return HprofFile(path, sources, contents)
        contents = unpacked(path, [Format(b"^" + HPROF_MAGIC, __name__, contents.kind or "")])[0][0]._replace(
            name=contents.name
        )
    if parts:
        from ddrshell.backends.hprof.parts import joined

        contents = joined(path, contents, parts)
    return HprofFile(path, sources, contents)


def refuse_segment_file(path: Path) -> None:
    """Raise CannotOpen if the file is one of the parts, or an empty main file beside them."""
    from ddrshell.backends.hprof.parts import refuse_alone

    if not path.is_file():
        return
    if not path.stat().st_size and _unmerged_parts(path):
        raise CannotOpen("the JVM was killed before it wrote the names of classes here, so its .pN parts are useless")
    refuse_alone(path)


def _unmerged_parts(path: Path) -> dict[int, Path]:
    """Return the files NAME.p0, NAME.p1 and so on that lie beside a file, by number."""
    main, parts = path.resolve(), {}
    pattern = re.compile(re.escape(main.name) + r"\.p([0-9]{1,9})")
    with suppress(OSError):  # A folder may let its files be read, but not be listed.
        for name in os.listdir(main.parent):
            if (match := pattern.fullmatch(name)) and main.with_name(name).is_file():
                parts[int(match[1])] = main.with_name(name)
    return dict(sorted(parts.items()))

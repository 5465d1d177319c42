"""Puts the file together, in the order in which HotSpot writes its own."""

import shutil
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ddrshell.analysis.heap.hprof import format as f
from ddrshell.analysis.heap.hprof.classes import ClassRecords, HeldByVm
from ddrshell.analysis.heap.hprof.contents import DumpedObjects
from ddrshell.analysis.heap.hprof.objects import ObjectRecords
from ddrshell.analysis.heap.hprof.roots import RootRecords
from ddrshell.analysis.heap.hprof.sink import ready, write_blocks
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.text import size_text


class Written(NamedTuple):
    size: int
    objects: int  # Class objects too
    classes: int
    threads: int
    classless: int  # objects left out, because their class has no Class object


def write_hprof(heap: HeapStages, file: BinaryIO, path: Path, live: bool) -> Written:
    """Write the heap to `file`, which will be named `path`. It is compressed if that ends in .gz."""
    contents, strings, compress = DumpedObjects(heap, live), f.StringIds(), path.suffix == ".gz"
    if not contents.formats:
        raise ShellError("no class has a Class object that can be read, and an HPROF file needs them")
    held = HeldByVm(contents)
    classes = ClassRecords(contents, strings, held)
    roots = RootRecords(contents, strings, classes, heap.roots())
    objects = ObjectRecords(contents, held)
    header = f.file_header(heap.vm.dump.written)
    before = [b"".join([header, strings.records(), *classes.loads, *roots.stacks]), *f.segments(classes.dumps)]
    after = [*f.segments(chain(held.records, roots.roots)), f.record(f.END, b"")]
    estimate = sum(map(len, before + after)) + objects.estimate()
    is_plain_file = not compress and (path.is_file() or not path.exists())
    if is_plain_file and estimate > (free := shutil.disk_usage(path.resolve().parent).free):
        raise ShellError(
            f"cannot write to {path}: it needs about {size_text(estimate)}, and {size_text(free)} is free; "
            "a name that ends in .gz needs less"
        )
    size = write_blocks(file, compress, chain(map(ready, before), objects.jobs(), map(ready, after)), estimate)
    if contents.doubtful:
        heap.reach()  # It reports what is broken in live objects, and lets garbage refer to anything.
    return Written(size, int(contents.counts[:, 0].sum()), len(contents.formats), roots.threads, contents.classless)

"""Makes and compresses a file's blocks on all cores, and writes them in order."""

import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from threading import Condition, Lock
from typing import BinaryIO, TypeAlias

from ddrshell.analysis.heap.hprof.format import BLOCK
from ddrshell.compiled.arrays import DONE, STOP, Array
from ddrshell.compiled.workers import WORKERS, in_parallel, pieces
from ddrshell.plumbing.progress import INTERVAL

Block: TypeAlias = bytes | memoryview
Job: TypeAlias = Callable[[], Iterable[Block]]

FASTEST = 1
# HotSpot's own comment on the first member. It lets Eclipse MAT seek in the file without unpacking it.
FIRST_MEMBER = b"\x1f\x8b\x08\x10\0\0\0\0\0\xff" + f"HPROF BLOCKSIZE={BLOCK}\0".encode()
LATER_MEMBER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"


def ready(data: bytes) -> Job:
    return lambda: (memoryview(data)[first:stop] for first, stop in pieces(len(data), BLOCK))


def _member(block: Block, first: bool) -> bytes:
    packer = zlib.compressobj(FASTEST, wbits=-zlib.MAX_WBITS)
    body = packer.compress(block) + packer.flush()
    return (FIRST_MEMBER if first else LATER_MEMBER) + body + struct.pack("<II", zlib.crc32(block), len(block))


def write_blocks(file: BinaryIO, compress: bool, jobs: Iterator[Job], estimate: int) -> int:
    """Write the jobs' blocks; return the size. Jobs are taken one at a time, so the iterator may use the VM's model."""
    numbered, taking, turn = enumerate(jobs), Lock(), Condition()
    due = written = 0

    def work(_: int, control: Array) -> None:
        nonlocal due, written
        while not control[STOP]:
            with taking:
                number, job = next(numbered, (0, None))
            if job is None:
                return
            blocks = list(job())
            size = sum(map(len, blocks))
            if compress:
                blocks = [_member(block, number == place == 0) for place, block in enumerate(blocks)]
            with turn:
                while due != number:
                    if control[STOP]:
                        return
                    turn.wait(INTERVAL)
                written += sum(map(file.write, blocks))
                control[DONE] += size
                due += 1
                turn.notify_all()

    in_parallel("Writing the heap dump", estimate, work, range(WORKERS))
    return written

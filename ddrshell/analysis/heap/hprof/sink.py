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


class Sink:
    """Runs jobs and writes their blocks. It takes one job at a time, so the iterator may use the VM's model."""

    def __init__(self, file: BinaryIO, compress: bool, jobs: Iterator[Job]) -> None:
        self._file, self._compress, self._jobs = file, compress, enumerate(jobs)
        self._taking, self._turn = Lock(), Condition()
        self._due = self._written = 0

    def fill(self, estimate: int) -> int:
        """Write all blocks, and return the file's size."""
        in_parallel("Writing the heap dump", estimate, self._work, range(WORKERS))
        return self._written

    def _work(self, _: int, control: Array) -> None:
        while not control[STOP]:
            with self._taking:
                number, job = next(self._jobs, (0, None))
            if job is None:
                return
            blocks = list(job())
            size = sum(map(len, blocks))
            if self._compress:
                blocks = [_member(block, number == place == 0) for place, block in enumerate(blocks)]
            with self._turn:
                while self._due != number:
                    if control[STOP]:
                        return
                    self._turn.wait(INTERVAL)
                self._written += sum(map(self._file.write, blocks))
                control[DONE] += size
                self._due += 1
                self._turn.notify_all()

"""Reads through layers of compression. Data that is cut off simply ends; data that is broken is refused."""

import io
from collections.abc import Callable, Iterator
from typing import IO, TYPE_CHECKING, Any

from ddrshell.plumbing.errors import CannotOpen, needing

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

BLOCK = 1 << 16
MAX_LAYERS = 4


class Stream(io.RawIOBase):
    """A file over blocks of bytes. `start` shows its first block without consuming it."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self.start = blocks, b""
        self.error: CannotOpen | None = None  # that a read has met
        while len(self.start) < BLOCK and (block := next(blocks, None)) is not None:
            self.start += block
        self._pending = memoryview(self.start)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        try:
            while not self._pending and (block := next(self._blocks, None)) is not None:
                self._pending = memoryview(block)
        except CannotOpen as error:
            self.error = error
            raise
        target = memoryview(buffer)
        size = min(len(target), len(self._pending))
        target[:size], self._pending = self._pending[:size], self._pending[size:]
        return size


def blocks_of(
    read: Callable[[int], bytes], what: str, *errors: type[Exception], cut_off: type[Exception] = EOFError
) -> Iterator[bytes]:
    """Yield what `read` gives until it ends or raises `cut_off`. Turn `errors` into a refusal."""
    try:
        while block := read(BLOCK):
            yield block
    except cut_off:
        return
    except errors as error:
        # A failed checksum does not say which bytes are wrong, so none can be trusted.
        raise CannotOpen(f"its {what} data is broken ({error})") from error


def _gzip(source: IO[bytes]) -> Iterator[bytes]:
    import gzip
    import zlib

    return blocks_of(gzip.GzipFile(fileobj=source).read1, "gzip", gzip.BadGzipFile, zlib.error)


def _xz(source: IO[bytes]) -> Iterator[bytes]:
    import lzma

    return blocks_of(lzma.LZMAFile(source).read1, "xz", lzma.LZMAError)


def _bzip2(source: IO[bytes]) -> Iterator[bytes]:
    import bz2

    return blocks_of(bz2.BZ2File(source).read1, "bzip2", OSError)


def _zstd(source: IO[bytes]) -> Iterator[bytes]:
    import zstandard

    reader = zstandard.ZstdDecompressor(max_window_size=1 << 31).stream_reader(source)
    # Each read ends with its frame, so one that fails on what follows loses nothing.
    return blocks_of(_until_padding(reader.read, source, "Unknown frame descriptor"), "zstd", zstandard.ZstdError)


def _lz4(source: IO[bytes]) -> Iterator[bytes]:
    with needing("lz4", "unpacking an lz4 file"):
        import lz4.frame

    file: Any = lz4.frame.LZ4FrameFile(source)
    return blocks_of(_until_padding(file.read1, source, "frameType_unknown"), "lz4", RuntimeError)


def _until_padding(read: Callable[[int], bytes], source: IO[bytes], not_a_frame: str) -> Callable[[int], bytes]:
    """Wrap `read` to accept zeros after the last frame, as a tape, dd or an upload may add.

    Only the text of its error tells those from damage.
    """

    def read_frames(size: int) -> bytes:
        try:
            return read(size)
        except Exception as error:
            rest = iter(lambda: source.read(BLOCK), b"")
            if not_a_frame not in str(error) or any(block.strip(b"\0") for block in rest):
                raise
            return b""

    return read_frames


COMPRESSIONS = {
    b"\x1f\x8b\x08": _gzip,
    b"\xfd7zXZ\0": _xz,
    **{b"BZh%d1AY&SY" % level: _bzip2 for level in range(1, 10)},
    b"\x28\xb5\x2f\xfd": _zstd,
    b"\x50\x2a\x4d\x18": _zstd,  # pzstd starts with a skippable frame.
    b"\x04\x22\x4d\x18": _lz4,
}


def decompressed(stream: Stream) -> Stream:
    for _ in range(MAX_LAYERS + 1):
        layer = next((layer for magic, layer in COMPRESSIONS.items() if stream.start.startswith(magic)), None)
        if layer is None:
            return stream
        stream = Stream(layer(io.BufferedReader(stream, BLOCK)))
    raise CannotOpen(f"it is compressed more than {MAX_LAYERS} times over")

"""Turns the file that the user named into a plain core that can be mapped."""

import os
import tempfile
from pathlib import Path

from ddrshell.dump.cache import cache_folder, file_identity
from ddrshell.errors import CannotOpen

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
BLOCK = 1 << 16


def plain_core(path: Path) -> Path:
    with path.open("rb") as file:
        if file.read(len(ZSTD_MAGIC)) != ZSTD_MAGIC:
            return path
    unpacked = cache_folder("cores") / file_identity(path)
    if not unpacked.exists():
        _unpack(path, unpacked)
    return unpacked


def _unpack(path: Path, unpacked: Path) -> None:
    import zstandard

    hole = bytes(BLOCK)
    decompressor = zstandard.ZstdDecompressor(max_window_size=1 << 31)
    with tempfile.TemporaryDirectory(dir=unpacked.parent) as scratch:
        partial = Path(scratch, "core")
        try:
            with (
                decompressor.stream_reader(path.open("rb"), read_across_frames=True) as source,
                partial.open("wb") as out,
            ):
                while block := source.read(BLOCK):
                    if block == hole:
                        out.seek(BLOCK, os.SEEK_CUR)
                    else:
                        out.write(block)
                out.truncate()
        except zstandard.ZstdError as error:
            raise CannotOpen(f"its zstd data is broken ({error})") from error
        partial.replace(unpacked)

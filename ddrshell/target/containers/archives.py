"""The members of a zip, a tar or an apport report, one after the other. A name is only ever a label."""

import binascii
import io
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from lzma import LZMAError
from typing import IO

from ddrshell.plumbing.errors import CannotOpen
from ddrshell.target.containers.kinds import ZIP_MAGIC
from ddrshell.target.containers.streams import BLOCK, Stream, blocks_of

Members = Iterator[tuple[str, Iterator[bytes]]]  # Each is read only if it is wanted.
LOCAL_HEADER = struct.Struct("<4s4xH8xI4xHH")  # magic, method, stored size, lengths of the name and the extra field
MAX_DESCRIPTOR = 24
MAX_APPORT_LINE = 64 << 20
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, LZMAError, RuntimeError, ValueError, OverflowError, struct.error)


def tar_members(stream: Stream) -> Members:
    try:
        with tarfile.open(fileobj=stream, mode="r|", bufsize=BLOCK) as archive:
            for member in archive:
                if member.isfile() and (file := archive.extractfile(member)):
                    yield member.name, blocks_of(file.read, "tar", cut_off=tarfile.ReadError)
    except tarfile.ReadError:
        return
    except (tarfile.TarError, ValueError, OverflowError, MemoryError, RecursionError) as error:
        raise CannotOpen(f"its tar data is broken ({error})") from error
    for _ in range(BLOCK):  # The checksum of the compression around it comes after the archive's padding.
        if not stream.read(BLOCK):
            return


def zip_members(file: IO[bytes]) -> Members:
    try:
        archive = zipfile.ZipFile(file)
    except ZIP_ERRORS:
        archive = None
    # A cut file may end soon after a jar inside it, whose directory would be taken for its own.
    if archive is None or min((member.header_offset for member in archive.infolist()), default=1):
        yield from _members_without_directory(file)
        return
    for member in archive.infolist():
        if not member.filename.endswith("/"):
            yield member.filename, _zip_blocks(archive, member)


def _zip_blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    try:
        yield from blocks_of(archive.open(member).read, "zip", *ZIP_ERRORS)
    except (*ZIP_ERRORS, OSError) as error:
        raise CannotOpen(f"its zip member {member.filename} cannot be read ({error})") from error


def _members_without_directory(file: IO[bytes]) -> Members:
    """Yield a zip's members by their own headers, as one that is cut off has lost its directory."""
    file.seek(0)
    while len(header := file.read(LOCAL_HEADER.size)) == LOCAL_HEADER.size and header.startswith(ZIP_MAGIC):
        _, method, size, name_length, extra_length = LOCAL_HEADER.unpack(header)
        name = file.read(name_length + extra_length)[:name_length].decode(errors="replace")
        blocks = _inflated(file) if method == zipfile.ZIP_DEFLATED else _stored(file, size)
        yield name, blocks
        for _ in blocks:
            pass
        following = file.read(MAX_DESCRIPTOR + len(ZIP_MAGIC))
        if ZIP_MAGIC not in following:
            return
        file.seek(following.index(ZIP_MAGIC) - len(following), io.SEEK_CUR)


def _stored(file: IO[bytes], size: int) -> Iterator[bytes]:
    left = 1 << 64 if size == 0xFFFF_FFFF else size  # Zip64 has the size elsewhere; the core's headers bound it.
    while block := file.read(min(left, BLOCK)):
        left -= len(block)
        yield block


def _inflated(file: IO[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    try:
        while not inflater.eof and (data := inflater.unconsumed_tail or file.read(BLOCK)):
            yield inflater.decompress(data, BLOCK)
    except zlib.error as error:
        raise CannotOpen(f"its zip data is broken ({error})") from error
    file.seek(-len(inflater.unused_data), io.SEEK_CUR)


def apport_members(stream: Stream) -> Members:
    text = io.BufferedReader(stream, BLOCK)
    lines = iter(lambda: text.readline(MAX_APPORT_LINE), b"")
    if not any(line.rstrip() == b"CoreDump: base64" for line in lines):
        raise CannotOpen("it is an apport report with no CoreDump field: the core was too large, or was removed")
    yield "CoreDump", _base64_blocks(lines)


def _base64_blocks(lines: Iterator[bytes]) -> Iterator[bytes]:
    """Yield the bytes of a field's continuation lines, each of which is encoded by itself."""
    for line in lines:
        if not line.startswith(b" "):
            return
        encoded = line.strip()
        try:
            yield binascii.a2b_base64(encoded if line.endswith(b"\n") else encoded[: len(encoded) // 4 * 4])
        except binascii.Error as error:
            raise CannotOpen(f"its CoreDump field is broken ({error})") from error

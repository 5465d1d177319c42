"""Keeps captured cores small. Three quarters of one would be the JDK's runtime image, which no answer needs."""

import subprocess

from ddrshell.target import elf_format as elf
from ddrshell.target.modules import map_file

RUNTIME_IMAGE = 0xCAFEDADA  # the magic number of lib/modules


def slim(core):
    """Leave that file's mapping out, as the kernel's default filter does, and turn zeros into holes."""
    with map_file(core) as image:
        if not elf.is_core(image[: elf.HEADER_SIZE]):
            return
        order, table = elf.order_of(image[:6]), elf.table_offset(image)
        headers = enumerate(elf.program_headers(image))
        magic = order.bytes_of(RUNTIME_IMAGE, 4)
        images = [(n, h) for n, h in headers if h.file_size > 1 << 20 and image[h.offset : h.offset + 4] == magic]
    for number, header in images:
        with core.open("r+b") as file:
            file.seek(table + number * elf.PROGRAM_HEADER.size)
            file.write(order.of(elf.PROGRAM_HEADER).pack(*header._replace(file_size=0)))
        _fallocate("--punch-hole", f"--offset={header.offset}", f"--length={header.file_size}", core)
    _fallocate("--dig-holes", core)


def _fallocate(*arguments):
    subprocess.run(["fallocate", *arguments], check=False)  # Not every file system can.

"""Finds the bytes of a healthy core that commands really read."""

import random
import re
import sys
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.layout import ddr
from ddrshell.target import dynamic_symbols
from ddrshell.target import elf_format as elf
from ddrshell.target.elf_core.index import NOTES_FOR_LIEF
from ddrshell.target.memory import Memory

KEPT = 24  # reads for each place in the code
SIZES = {f"{sign}{bits}": bits // 8 for sign in "ui" for bits in (8, 16, 32, 64)}
PASSING_ON = ("target/memory.py", "layout/types.py", "damage/targets.py")


class Target(NamedTuple):
    offset: int  # in the file
    size: int
    address: int  # 0 for the file's own headers


class Recorder:
    """Keeps an even sample of each place's reads, so that a read made once counts as much as one in a loop."""

    def __init__(self):
        self.command = ""
        self.reads, self._counts, self._commands = defaultdict(list), defaultdict(int), {}
        self._random = random.Random(0)

    def begin(self, line):
        self.command = line.split()[0]

    @contextmanager
    def listening(self):
        with ExitStack() as stack:
            for name in (*SIZES, "read", "c_string"):
                stack.enter_context(patch.object(Memory, name, self._recording(name)))
            yield

    def _recording(self, name):
        real, fixed = getattr(Memory, name), 8 if name == "c_string" else SIZES.get(name)

        def read(memory, address, *rest, **named):
            frame = sys._getframe(1)
            while frame.f_code.co_filename.endswith(PASSING_ON):
                frame = frame.f_back
            site = frame.f_code, frame.f_lasti, frame.f_lineno
            self._counts[site] += 1
            self._commands.setdefault(site, self.command)
            kept = self.reads[site]
            if len(kept) < KEPT:
                kept.append((address, fixed or rest[0]))
            elif (slot := int(self._random.random() * self._counts[site])) < KEPT:
                kept[slot] = address, fixed or rest[0]
            return real(memory, address, *rest, **named)

        return read

    def by_command(self):
        groups = defaultdict(lambda: defaultdict(list))
        for site, reads in self.reads.items():
            code, position, line = site
            name = f"{Path(code.co_filename).stem}.py:{line} {code.co_name}+{position}"
            groups[self._commands[site]][name] += reads
        return groups


def targets(session, recorder, outputs):
    """By group, then by what reads them."""
    groups = recorder.by_command()
    # Scans read through numpy and kernels through pointers, so the recorder does not hear them.
    groups["heap"] = _objects(session)
    groups["printed"] = {line: _around_addresses(output) for line, output in outputs.items()}
    groups["layouts"] = _blob(session) or {
        site: reads for site, reads in groups["opening"].items() if site.startswith("vmstructs")
    }
    groups["libraries"] = _libraries(session.core)
    found = {
        group: {site: held for site, reads in sites.items() if (held := list(_in_file(session.memory, reads)))}
        for group, sites in groups.items()
    }
    return {group: sites for group, sites in found.items() if sites} | {"elf": _headers(session.core.image)}


def _in_file(memory, reads):
    for address, size in reads:
        for start, end, _, offset in memory.held(address, address + size):
            yield Target(offset, end - start, start)


def _objects(session):
    index, parts = session.service(HeapStages).index(), defaultdict(list)
    by_class = {int(row): node for node, row in enumerate(index.rows)}
    for node in [*by_class.values(), *range(0, index.count, index.count // 200)]:
        address = index.address(node)
        parts["mark"].append((address, 8))
        parts["class or length"].append((address + 4, 12))
        parts["fields"].append((address + 8, max(min(index.size(node), 256) - 8, 8)))
    return parts


def _around_addresses(output):
    addresses = list(dict.fromkeys(re.findall(r'"(0x[0-9a-f]+)"', output)))
    return [(int(address, 16) - 40, 80) for address in addresses[:: len(addresses) // KEPT + 1]]


def _libraries(core):
    """What opening reads of the libraries' own pages. Damage there also makes their files look like another build."""
    parts = defaultdict(list)
    for module in (module for module in core.modules if module.headers):
        whose = "libjvm" if module.name.startswith(("libjvm", "libj9vm")) else "a library"
        parts[f"ELF headers of {whose}"].append((module.start, 1024))
        for header in module.headers:
            kind = {elf.PT_LOAD: f"segment with flags {header.flags}", elf.PT_DYNAMIC: "dynamic section"}
            if header.type in kind:
                parts[f"{kind[header.type]} of {whose}"].append((module.bias + header.address, header.file_size))
        table, names = dynamic_symbols.symbol_table(module, core.memory)
        if names:
            parts[f"hash tables of {whose}"].append((module.start, max(table.start - module.start, 8)))
            parts[f"symbols of {whose}"].append((table.start, table.stop - table.start))
            parts[f"symbols' names of {whose}"].append((names, 4096))
    return parts


def _blob(session):
    types = session.vm.types
    if not isinstance(types, ddr.DdrTypes):
        return {}
    start, parts = next(session.memory.find(types._structures[:256])), defaultdict(list)
    for name, ctype in types._decoded.items():
        at = start + types._positions[name]
        parts["DDR structure"].append((at, ddr.STRUCTURE.size))
        at += ddr.STRUCTURE.size
        parts["DDR field"].append((at, len(ctype.fields) * ddr.FIELD.size))
        parts["DDR constant"].append(
            (at + len(ctype.fields) * ddr.FIELD.size, len(ctype.constants) * ddr.CONSTANT.size)
        )
    return parts | {"DDR name": [(start + len(types._structures), len(types._strings))]}


def _headers(image):
    headers, size = elf.program_headers(image), elf.PROGRAM_HEADER.size
    table, order = elf.table_offset(image), elf.order_of(image[:6])
    parts = defaultdict(list, {"ELF header": [Target(0, elf.HEADER_SIZE, 0)]})
    for number, header in enumerate(headers):
        parts[f"program header of type {header.type}"].append(Target(table + number * size, size, 0))
        at = header.offset
        notes = image[at : at + header.file_size] if header.type == elf.PT_NOTE else b""
        for kind, whole, _ in elf.notes_in(notes, order):
            parts["note header"].append(Target(at, 36, 0))
            if kind in NOTES_FOR_LIEF:
                parts[f"note {kind:#x}"].append(Target(at, len(whole), 0))
            at += len(whole)
    return parts

"""Turns tracepoints into messages, by the printf formats in a JDK's J9TraceFormat.dat and OMRTraceFormat.dat.

Source: OMR's tools/tracegen for the files and for the size of each argument; the JDK's traceformat for how numbers
are printed. OpenJ9 0.46 to 0.60.
"""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path, PurePosixPath

from ddrshell.arch.byte_order import ByteOrder
from ddrshell.backends.tracing.header import TraceHeader
from ddrshell.javalib.readable.numbers import floating
from ddrshell.model.trace import Formats, Message, Tracepoint
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.problems import Problems
from ddrshell.plumbing.text import quoted
from ddrshell.target.containers.sorting import TRACE_FORMATS
from ddrshell.target.dump import Dump
from ddrshell.target.jdks import files_in_jdk

# A component and a number, a type, an overhead, a level, a flag, a symbol, and the format.
LINE = re.compile(r'^[ \t]*(\w+\.\d{1,9}) (\d{1,2}) \S+ \S+ \S+ \S+ "(.*)"[ \t]*$', re.MULTILINE)
TYPES = dict(enumerate(["Event", "Exception", *["Entry"] * 2, *["Exit"] * 2, *["Mem"] * 2, *["Debug"] * 2]))
TYPES |= {10: "Perf", 11: "Perf", 12: "Assert", 13: "AppTrace"}
DIRECTIVE = re.compile(
    r"%(?P<flags>[-0+ #]{0,5})(?P<width>\d{0,3})(?:\.(?P<precision>\*|\d{1,3}))?(?P<size>ll|I64|[lhz])?"
    r"(?P<kind>[diuxXpscfg%])"
)
SIZES = {None: 4, "l": 4, "ll": 8, "I64": 8, "h": 2}
UNRECORDED = "???"  # -Xtrace:minimal keeps no arguments.
TEXT = re.compile(rb"[ -~]{4,}")
MAX_FILE = 64 << 20


class DatFormats(Formats):
    def __init__(self, files: Sequence[Path], header: TraceHeader, problems: Problems) -> None:
        self.files, self._order, self._pointer_size = files, header.order, header.pointer_size
        self._formats: dict[str, tuple[str | None, str]] = {}
        self._directives = cache(lambda template: list(DIRECTIVE.finditer(template)))
        for file in files:
            try:
                with file.open(encoding="utf-8-sig", errors="replace") as text:
                    lines = LINE.findall(text.read(MAX_FILE))
            except OSError as error:
                problems.report(f"cannot read {file}: {error.strerror}")
                continue
            if not lines:
                problems.report(f'{file} has no line such as j9vm.1 0 1 1 N Symbol "format", so it is not used')
            self._formats |= {name: (TYPES.get(int(kind)), template) for name, kind, template in lines}

    def template(self, component: str, number: int) -> str | None:
        known = self._formats.get(f"{component}.{number}")
        return known[1] if known else None

    def message(self, tracepoint: Tracepoint) -> Message:
        kind, template = self._formats.get(f"{tracepoint.component}.{tracepoint.number}", (None, None))
        filled = None if template is None else self._filled(template, tracepoint.arguments)
        if filled is None:
            return Message(" ".join(_raw(tracepoint.arguments, self._order)))
        return Message(filled[0], kind, template, filled[1])

    def _filled(self, template: str, data: bytes) -> tuple[str, list[int | str]] | None:
        """Return the text and the values, or None if the arguments do not fit, as with another release's format."""
        text, values, done, at = "", list[int | str](), 0, 0
        for directive in self._directives(template):
            text, done = text + template[done : directive.start()], directive.end()
            if directive["kind"] == "%":
                text += "%"
            elif not data:
                text += UNRECORDED
            else:
                value, at = self._value(directive, data, at)
                if at > len(data):
                    return None
                values.append(value)
                text += value if isinstance(value, str) else _number(directive, value, text[-2:].lower() == "0x")
        return (text + template[done:], values) if at == len(data) else None

    def _value(self, directive: re.Match[str], data: bytes, at: int) -> tuple[int | str, int]:
        """Return one argument, and where the next starts."""
        kind, order = directive["kind"], self._order
        if kind == "s" and directive["precision"] == "*":
            end = at + 2 + order.number(data[at : at + 2])
            return data[at + 2 : end].decode(errors="backslashreplace"), end
        if kind == "s":
            text = data[at:].partition(b"\0")[0]
            return text.decode(errors="backslashreplace"), at + len(text) + 1
        if kind == "c":
            return data[at : at + 1].decode("latin-1"), at + 1
        if kind in "fg":
            (double,) = order.layout("d").unpack(data[at : at + 8].ljust(8, b"\0"))
            return _padded(directive, floating(double)), at + 8
        size = self._pointer_size if kind == "p" else SIZES.get(directive["size"], self._pointer_size)
        return order.number(data[at : at + size], signed=kind in "di"), at + size


def files_in(folder: Path) -> list[Path]:
    """Return the .dat files in a folder, or in the JDK that it is."""
    if not folder.is_dir():
        raise ShellError(f"{folder} is not a folder; give the one that has J9TraceFormat.dat, such as a JDK's lib")
    files = _in_jdk(folder)
    if not files:
        raise ShellError(f"{folder} has neither J9TraceFormat.dat nor OMRTraceFormat.dat")
    return files


def files_for(dump: Dump, header: TraceHeader) -> list[Path]:
    """Return the .dat files in --java-home, or else in the case, or else where the JVM had its JDK."""
    sources = dump.sources
    if files := _in_jdk(sources.java_home) if sources.java_home else []:
        return files
    if files := list(dump.trace_formats.values()):
        return files
    homes = [option.partition("=")[2] for option in header.vm_options if option.startswith("-Djava.home=/")]
    if not homes:
        return []
    paths = (str(PurePosixPath(homes[-1], "lib", name)) for name in TRACE_FORMATS)
    copies = ([path for _, path in sources.candidates(recorded, {}) if os.path.isfile(path)] for recorded in paths)
    return [found[0] for found in copies if found]


def _in_jdk(home: Path) -> list[Path]:
    copies = ([*files_in_jdk(home, name), home / "jre" / "lib" / name] for name in TRACE_FORMATS)
    return [file for found in copies for file in list(filter(os.path.isfile, found))[:1]]


def _number(directive: re.Match[str], value: int, has_prefix: bool) -> str:
    is_hex, precision = directive["kind"] in "pxX", directive["precision"] or ""
    digits = f"{value:x}" if is_hex else str(value)
    digits = digits.zfill(int(precision)) if precision.isdigit() else digits
    if "0" in directive["flags"] and "-" not in directive["flags"] and directive["kind"] != "p":
        digits = digits.zfill(int(directive["width"] or 0))
    return _padded(directive, f"0x{digits}" if is_hex and not has_prefix else digits)


def _padded(directive: re.Match[str], text: str) -> str:
    width = int(directive["width"] or 0)
    return text.ljust(width) if "-" in directive["flags"] else text.rjust(width)


def _raw(data: bytes, order: ByteOrder) -> Iterator[str]:
    """Yield arguments of unknown types: what is plainly a string in quotes, and the rest as words or as bytes."""
    done = 0
    for run in TEXT.finditer(data):
        start, end = run.span()
        length = order.number(data[start - 2 : start]) if start - 2 >= done else 0
        if 4 <= length <= end - start:
            before, end, after = start - 2, start + length, start + length
        elif data[end : end + 1] == b"\0" and not _ends_a_pointer(data, done, end):
            before, after = start, end + 1
        else:
            continue
        yield from _words(data[done:before], order)
        yield quoted(data[start:end].decode())
        done = after
    yield from _words(data[done:], order)


def _ends_a_pointer(data: bytes, start: int, end: int) -> bool:
    """Return whether the zero after some letters is in the top of an address whose other bytes happen to be letters."""
    return data[end : end + 2] == b"\0\0" and (end + 2 - start) % 4 == 0 and not data[max(end - 7, 0) : end].isalnum()


def _words(data: bytes, order: ByteOrder) -> list[str]:
    if len(data) % 8 and len(data) != 4:
        return [f"[{data.hex(' ', -4)}]"]
    return [hex(order.number(data[at : at + 8])) for at in range(0, len(data), 8)]

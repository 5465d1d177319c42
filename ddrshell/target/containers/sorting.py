"""Says why a file in a folder or an archive is passed over."""

from ddrshell.target import elf_format as elf
from ddrshell.target.elf_core.other_files import known_kind
from ddrshell.target.matching import CDS_MAGICS
from ddrshell.target.sniffing import is_text

JAVA_FILES = (".jar", ".war", ".ear", ".jmod", ".class", ".java", "/src.zip", "/ct.sym")
TRACE_FORMATS = ("J9TraceFormat.dat", "OMRTraceFormat.dat", "TraceFormat.dat")


def reason_in_name(name: str) -> str | None:
    """Return why a file is not even looked at, or None if it is."""
    if "/._" in f"/{name}" or "/__MACOSX/" in f"/{name}" or name.endswith(".DS_Store"):
        return "macOS's metadata"
    return "Java code" if f"/{name}".lower().endswith(JAVA_FILES) else None


def reason_in_content(start: bytes) -> str:
    """Return what a file is that is no dump."""
    if not start:
        return "empty"
    return known_kind(start) or ("text with no dump in it" if is_text(start) else "no dump of a known kind")


def is_trace_formats(name: str) -> bool:
    """Return whether a file is named as those in which a JDK has the messages of OpenJ9's tracepoints."""
    return name.rpartition("/")[2] in TRACE_FORMATS


def is_library(start: bytes) -> bool:
    """Return whether a core may have mapped the file. It is only ever read, and only if it matches the core."""
    return start.startswith((elf.MAGIC, *CDS_MAGICS)) and not elf.is_core(start)

"""Says what a file is that is not an ELF core, and what to do instead."""

import re

LINUX_ONLY = "only Linux ELF cores can be read"
KINDS = {
    rb"\A\x7fELF": "an ELF program or library, not a core file; ddrshell needs only the core",
    rb"\AMDMP": f"a Windows minidump; {LINUX_ONLY}, so use jhsdb, jdmpview or WinDbg on Windows",
    rb"\A[\xce\xcf]\xfa\xed\xfe": f"a Mach-O file, such as a macOS core; {LINUX_ONLY}, so use jhsdb, jdmpview or lldb",
    rb"(?m)^===== FULL THREAD DUMP": "a thread dump of JRockit, which ddrshell does not read",
    rb"\AFLR\0": "a Flight Recorder file, not a core; open it with 'jfr print' or JDK Mission Control",
    rb"\APK\x03\x04": "a zip archive; take off the compression around it first",
    rb"\A(7z\xbc\xaf|Rar!)": "a 7z or RAR file, which ddrshell cannot unpack; unpack it first",
    re.escape("0SECTION".encode("cp500")): "a javacore in EBCDIC; convert it with 'iconv -f IBM-1047 -t UTF-8'",
}
LOOKED_AT = 4096


def not_a_core(start: bytes) -> str:
    if not start:
        return "it is empty, or cut off before its first byte"
    kind = known_kind(start)
    return f"it is {kind}" if kind else f"it is not an ELF core file or any other dump: it starts with {start[:12]!r}"


def known_kind(start: bytes) -> str | None:
    return next((kind for pattern, kind in KINDS.items() if re.search(pattern, start[:LOOKED_AT])), None)

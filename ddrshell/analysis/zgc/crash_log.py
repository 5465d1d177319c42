"""What an hs_err log says of ZGC's layout: ZCollectedHeap::print_on_error or print_gc_on, JDK 11 to 25."""

import codecs
import re
from pathlib import Path

from ddrshell.analysis.zgc.candidates import Given
from ddrshell.model.zgc.layouts import HEAP_BASES, Cpu, Generational, Legacy
from ddrshell.plumbing.errors import ShellError

MAX_BYTES = 64 << 20
HEX = "(0x[0-9a-fA-F]{1,16})"
CPUS: dict[str, Cpu] = {"amd64": "x86", "aarch64": "aarch64", "ppc64": "ppc", "riscv64": "riscv"}


def given_by_log(path: Path) -> Given:
    """Return what a crash log says of the layout. One that was cut short leaves some answers open."""
    text = _text_of(path)

    def first_group(pattern: str) -> str:
        match = re.search(pattern, text)
        return match[1] if match else ""

    def number(pattern: str) -> int | None:
        digits = first_group(pattern)
        return int(digits, 16) if digits else None

    vm = first_group(r"# Java VM: (.*)")
    store_good, legacy_good = number(rf"\bStoreGood: +{HEX}\s"), number(rf"\bGood: +{HEX}\s")
    if not (store_good or legacy_good or " z gc" in vm):
        reason = "its VM did not use ZGC" if vm else "it is not a HotSpot crash log"
        raise ShellError(f"{path} gives no ZGC layout: {reason}")
    cpu = next((cpu for name, cpu in CPUS.items() if f"-{name}" in vm), None)
    maximum = number(rf"\bOffset Max: +\w+ +\({HEX}\)")
    megabytes = first_group(r"\bmax capacity (\d{1,9})M")
    given = Given(cpu=cpu, maximum=maximum, backing_maximum=int(megabytes) << 20 if megabytes else None)
    if store_good:
        base = _generational_heap_base(given, number(rf"{HEX} is a zaddress"))
        return given._replace(layout=Generational.name, heap_base=base, good=store_good)
    return given._replace(layout=Legacy.name, heap_base=maximum, good=legacy_good) if legacy_good else given


def _generational_heap_base(given: Given, some_address: int | None) -> int | None:
    """Infer the heap base, which the log omits: an address's top bit, or on x86 the least that fits."""
    if some_address:
        return 1 << (some_address.bit_length() - 1)
    if given.cpu == "x86" and given.maximum:
        return next((base for base in HEAP_BASES if base >= given.maximum), None)
    return None


def _text_of(path: Path) -> str:
    with path.open("rb") as log:
        data = log.read(MAX_BYTES)
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell saves text
    return data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")

"""What a crash log says of ZGC's layout."""

from ddrshell.analysis.zgc.candidates import Given
from ddrshell.model.vm import Vm
from ddrshell.model.zgc.layouts import HEAP_BASES, Cpu, Generational, Legacy
from ddrshell.plumbing.errors import ShellError

CPUS: dict[str | None, Cpu] = {
    "amd64": "x86",
    "aarch64": "aarch64",
    "ppc64": "ppc",
    "ppc64le": "ppc",
    "riscv64": "riscv",
}


def given_by_log(vm: Vm) -> Given:
    """Return what a crash log says of the layout. One that was cut short leaves some answers open."""
    figures = vm.crash_report.zgc() if vm.crash_report else None
    if figures is None:
        reason = "it is not a HotSpot crash log"
        if vm.crash_report:
            reason = "its VM did not use ZGC" if vm.info().name else "it does not name the collector"
        raise ShellError(f"{vm.dump.path} gives no ZGC layout: {reason}")
    given = Given(cpu=CPUS.get(figures.cpu), maximum=figures.offset_maximum, backing_maximum=figures.capacity)
    if figures.store_good:
        base = _generational_heap_base(given, figures.some_address)
        return given._replace(layout=Generational.name, heap_base=base, good=figures.store_good)
    return given._replace(layout=Legacy.name, heap_base=given.maximum, good=figures.good) if figures.good else given


def _generational_heap_base(given: Given, some_address: int | None) -> int | None:
    """Infer the heap base, which the log omits: an address's top bit, or on x86 the least that fits."""
    if some_address:
        return 1 << (some_address.bit_length() - 1)
    if given.cpu == "x86" and given.maximum:
        return next((base for base in HEAP_BASES if base >= given.maximum), None)
    return None

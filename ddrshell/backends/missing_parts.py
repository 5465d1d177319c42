"""What a damaged core is missing, and what that costs."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress

from ddrshell.model.services import Service
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.text import counted, size_text
from ddrshell.target.memory import Gap

NAMED_FILES = 4
STILL_ANSWER = "!analyze, !nativestack, !registers, !modules, !mappings, !hexdump and !find"
NO_REGISTERS = "every thread's registers, and so native stacks and running Java frames"


def losses(vm: Vm) -> list[str]:
    """Return sentences for the user on what the core lacks; none if it is whole."""
    target, gaps, no_vm = vm.target, vm.target.cut_off, vm.missing(Service.THREADS)
    if no_vm and not gaps:
        return [f"{no_vm}. {STILL_ANSWER} still answer"]
    if not gaps:
        return [] if target.threads else [f"the core's notes are cut off or broken. Lost: {NO_REGISTERS}"]
    missing = sum(gap.end - gap.start for gap in gaps)
    expected = sum(region.dumped for region in target.regions)
    amount = (
        f"the core is cut off: {size_text(missing)} of its {size_text(expected)} is missing, from {gaps[0].start:#x}"
    )
    if no_vm:
        left = f"{STILL_ANSWER} answer from what is left" if target.threads else "!modules, !hexdump and !find answer"
        return [amount, f"{no_vm}. {left}"]
    costs = "; ".join(_costs(vm, gaps, missing))
    return [amount, f"lost: {costs}. An answer that needs them says so, and the exit status is 4"]


def _costs(vm: Vm, gaps: list[Gap], missing: int) -> Iterator[str]:
    """Yield what the missing bytes were."""
    target = vm.target
    if not target.threads:
        yield NO_REGISTERS
    if in_heap := _heap_bytes(vm, gaps):
        yield f"{size_text(in_heap)} of the Java heap"
    if stacks := sum(not target.memory.readable(thread.registers.sp) for thread in target.threads.values()):
        yield f"the native stacks of {counted(stacks, 'thread')}"
    in_files = [(gap, module) for gap in gaps if (module := target.modules.at(gap.start))]
    if names := list(dict.fromkeys(module.name for _, module in in_files)):
        more = f" and {counted(len(names) - NAMED_FILES, 'more file')}" if len(names) > NAMED_FILES else ""
        yield f"parts of {', '.join(names[:NAMED_FILES])}{more}"
    if (rest := missing - in_heap - sum(gap.end - gap.start for gap, _ in in_files)) > 0:
        yield f"{size_text(rest)} of stacks, classes, code or native memory"


def _heap_bytes(vm: Vm, gaps: list[Gap]) -> int:
    with vm.problems.held_back(), suppress(ShellError):
        ends, total = [gap.end for gap in gaps], 0
        for space in vm.heap_shape.spaces():
            for gap in gaps[bisect_right(ends, space.start) : bisect_right(ends, space.end) + 1]:
                total += max(min(gap.end, space.end) - max(gap.start, space.start), 0)
        return total
    return 0

"""What a damaged core is missing, and what that costs."""

from bisect import bisect_right
from contextlib import suppress

from ddrshell.backends.no_vm import STILL_ANSWER
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.text import counted, size_text
from ddrshell.target.memory import Gap

NAMED_FILES = 4


def losses(vm: Vm) -> list[str]:
    """Sentences for the user; none if the core is whole."""
    target, gaps = vm.target, vm.target.cut_off
    costs = [] if target.threads else ["every thread's registers, and so native stacks and running Java frames"]
    if vm.lost and not gaps:
        return [f"no VM can be read: {vm.lost}. {STILL_ANSWER} still answer"]
    if not gaps:
        return [f"the core's notes are cut off or broken. Lost: {costs[0]}"] if costs else []
    missing = sum(gap.end - gap.start for gap in gaps)
    expected = sum(region.dumped for region in target.regions)
    amount = (
        f"the core is cut off: {size_text(missing)} of its {size_text(expected)} is missing, from {gaps[0].start:#x}"
    )
    if vm.lost:
        left = f"{STILL_ANSWER} answer from what is left" if target.threads else "!modules, !hexdump and !find answer"
        return [amount, f"no VM can be read in the rest: {vm.lost}. {left}"]
    in_heap = _heap_bytes(vm, gaps)
    costs += [f"{size_text(in_heap)} of the Java heap"] if in_heap else []
    stacks = sum(not target.memory.readable(thread.registers.sp) for thread in target.threads.values())
    costs += [f"the native stacks of {counted(stacks, 'thread')}"] if stacks else []
    in_files = [(gap, module) for gap in gaps if (module := target.modules.at(gap.start))]
    names = list(dict.fromkeys(module.name for _, module in in_files))
    more = f" and {counted(len(names) - NAMED_FILES, 'more file')}" if len(names) > NAMED_FILES else ""
    costs += [f"parts of {', '.join(names[:NAMED_FILES])}{more}"] if names else []
    rest = missing - in_heap - sum(gap.end - gap.start for gap, _ in in_files)
    costs += [f"{size_text(rest)} of stacks, classes, code or native memory"] if rest > 0 else []
    return [amount, f"lost: {'; '.join(costs)}. An answer that needs them says so, and the exit status is 4"]


def _heap_bytes(vm: Vm, gaps: list[Gap]) -> int:
    with vm.problems.held_back(), suppress(ShellError):
        ends, total = [gap.end for gap in gaps], 0
        for space in vm.heap_shape.spaces():
            for gap in gaps[bisect_right(ends, space.start) : bisect_right(ends, space.end) + 1]:
                total += max(min(gap.end, space.end) - max(gap.start, space.start), 0)
        return total
    return 0

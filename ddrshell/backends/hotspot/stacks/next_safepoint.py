"""The Java calls that compiled code is in between two of the pcs that its compiler described.

The next description in memory may belong to another branch, so the code is followed to those that it can reach.
"""

from collections import deque
from collections.abc import Iterator, Sequence

from ddrshell.backends.hotspot.code.nmethod import NMethod, ScopeDesc
from ddrshell.backends.hotspot.stacks.code_paths import MAX_INSTRUCTIONS
from ddrshell.backends.hotspot.stacks.cpus.frames import CpuFrames


def scopes_ahead(cpu: CpuFrames, code: NMethod, pc: int) -> Sequence[ScopeDesc]:
    """Return the inlined calls that every way forward shares, innermost first, at the lines of the nearest."""
    reached = list(_descriptions(cpu, code, pc))
    nearest = next((scopes for scopes in reached if scopes), None)
    if nearest is None:
        return [ScopeDesc(code.method, None)]
    depth = 1
    while all(_shares_call(scopes, nearest, depth) for scopes in reached):
        depth += 1
    return nearest[-depth:]


def _shares_call(one: Sequence[ScopeDesc], other: Sequence[ScopeDesc], depth: int) -> bool:
    """Return whether the methods at this depth, counted from the outermost, are in the same inlined call."""
    if depth >= min(len(one), len(other)):
        return False
    return one[-depth].bci == other[-depth].bci and one[-depth - 1].method == other[-depth - 1].method


def _descriptions(cpu: CpuFrames, code: NMethod, start: int) -> Iterator[Sequence[ScopeDesc]]:
    """Yield the first scopes on each path, the nearest first. A path that leaves the method or is lost has none."""
    pending, seen = deque([start]), set[int]()
    while pending:
        pc = pending.popleft()
        if pc in seen:
            continue
        seen.add(pc)
        if not code.code_start <= pc < code.end or len(seen) > MAX_INSTRUCTIONS:
            yield ()
            continue
        (kind, target), end = cpu.flow_at(pc)
        if kind in ("jump", "branch"):
            pending.extend([target or 0, end] if kind == "branch" else [target or 0])
        elif kind in ("return", "unknown"):
            yield ()
        # A poll is described at its start and a call at its end, where an unrelated branch may begin.
        elif (kind == "call" or cpu.is_poll(pc)) and (scopes := code.scopes_at(end if kind == "call" else pc)):
            yield scopes
        elif kind != "trap":
            pending.append(end)

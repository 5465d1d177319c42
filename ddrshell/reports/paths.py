"""Roots, and the paths from them, in words."""

from collections.abc import Iterator
from typing import Any

from ddrshell.describe import frame_text, object_text, thread_text
from ddrshell.heap.reach import Reach, Strength, referent_strength
from ddrshell.jvm.roots import RootGroup
from ddrshell.records import Record, caveat, record
from ddrshell.text import counted

PATH_ENDS = 10  # steps shown at each end of a long path
REACHABILITY = {
    Strength.STRONG: "strongly reachable",
    Strength.CONSERVATIVE: "reachable only from a frame that was scanned conservatively, so it may be garbage",
    Strength.SOFT: "only softly reachable: it goes when memory runs short",
    Strength.WEAK: "only weakly reachable: the next collection may take it",
    Strength.FINALIZABLE: "reachable only for finalization",
    Strength.PHANTOM: "only phantom reachable",
    Strength.UNREACHABLE: "unreachable: it is garbage",
}


def reachability_text(reach: Reach, node: int) -> str:
    """A path that was found is certain. That there is no stronger one holds only if every reference was read."""
    strength = reach.strength(node)
    doubtful = strength != Strength.STRONG and reach.index.layout.vm.problems.partial
    return REACHABILITY[strength] + (", unless what could not be read refers to it" if doubtful else "")


def root_text(group: RootGroup) -> str:
    text = ("weak " if group.weak else "") + group.kind
    text += f" of {thread_text(group.thread)}" if group.thread and group.kind != "thread" else ""
    text += f" {thread_text(group.thread)}" if group.thread and group.kind == "thread" else ""
    text += f", in {frame_text(group.frame)}" if group.frame else ""
    return text + (f", {group.detail}" if group.detail else "") + ("" if group.exact else ", scanned conservatively")


def root_fields(group: RootGroup) -> dict[str, Any]:
    method = group.frame.method.full_name if group.frame else None
    fields = {"root": group.kind, "detail": group.detail, "thread": group.thread, "method": method}
    return fields | {"weak": group.weak, "conservative": not group.exact}


def best_root(reach: Reach, node: int) -> RootGroup:
    return min(reach.graph.groups_with(node), key=lambda group: (group.weak, not group.exact))


def edge_label(reach: Reach, holder: int, target: int, weak: bool | None = None) -> tuple[str, Strength]:
    """How one object refers to another, and how strongly. By default, the strongest way."""
    index, found = reach.index, None
    with index.layout.vm.problems.guard(f"the references of the object at {index.address(holder):#x}"):
        labels = reach.graph.references.labels(index.address(holder), index.address(target))
        found = min((one for one in labels if weak in (None, one[1])), key=lambda one: one[1], default=None)
    label, is_weak = found or ("(unreadable)", False)
    return label, referent_strength(index.object(holder).java_class) if is_weak else Strength.STRONG


def labelled_edge(label: str, strength: Strength) -> str:
    return label if strength == Strength.STRONG else f"{label} ({strength.word})"


def path_records(reach: Reach, node: int, whole: bool = False, indent: str = "") -> Iterator[Record]:
    path = reach.path(node)
    whole |= reach.index.layout.vm.problems.scope.every_record
    elided = range(0) if whole or len(path) <= 2 * PATH_ENDS + 1 else range(PATH_ENDS, len(path) - PATH_ENDS)
    for depth in [*range(elided.start), *range(elided.stop, len(path))]:
        found = reach.index.object(path[depth])
        fields = {"address": found, "class": found.java_class, "depth": depth}
        if depth == 0:
            root = best_root(reach, path[0])
            lines = [f"{indent}root: {root_text(root)}", f"{indent}  {object_text(found)}"]
            yield record("path_step", lines, **fields, via=None, strength=None, **root_fields(root))
            continue
        label, strength = edge_label(reach, path[depth - 1], path[depth])
        if depth == elided.stop:
            yield caveat(f"{indent}  ... {counted(len(elided), 'step')} left out", omitted=len(elided))
        line = f"{indent}  {labelled_edge(label, strength)} -> {object_text(found)}"
        yield record("path_step", line, **fields, via=label, strength=strength.word)


def gap_notes(reach: Reach) -> list[Record]:
    gaps = reach.index.layout.vm.roots.gaps()
    return [caveat(f"Roots that this dump does not show: {'; '.join(gaps)}.")] if gaps else []

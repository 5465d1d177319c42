"""Roots, and the paths from them, in words."""

from collections.abc import Iterator, Sequence

from ddrshell.api import (
    Fields,
    JavaClass,
    JavaObject,
    JavaThread,
    MergedPath,
    Record,
    RootPath,
    Service,
    Session,
    Strength,
    caveat,
    counted,
    frame_text,
    object_text,
    omitted,
    record,
    size_text,
    thread_text,
)
from ddrshell.internal import NO_ROOTS, RootGroup

PATH_ENDS = 10  # steps shown at each end of a long path
SHOWN_PATHS = 8
SHOWN_UNROOTED = 3
UNROOTED_DIVISOR = 4  # Less than a quarter as much as is live changes no answer.
LEAST_HELD = 4 << 10  # on average. Smaller ones are the leavings of any running program.
LEAST_UNROOTED = 2 << 20  # Every JVM has some in its own tables.
REACHABILITY = {
    Strength.STRONG: "strongly reachable",
    Strength.CONSERVATIVE: "reachable only from a frame that was scanned conservatively, so it may be garbage",
    Strength.SOFT: "only softly reachable: it goes when memory runs short",
    Strength.WEAK: "only weakly reachable: the next collection may take it",
    Strength.FINALIZABLE: "reachable only for finalization",
    Strength.PHANTOM: "only phantom reachable",
    Strength.UNREACHABLE: "unreachable: it is garbage",
}


class _Rooted(Fields):
    address: JavaObject | None
    class_: JavaClass | None
    root: str | None = None  # This and the rest are set for a root.
    detail: str | None = None
    thread: JavaThread | None = None
    method: str | None = None
    weak: bool | None = None
    conservative: bool | None = None


class RootFields(_Rooted, kind="root"):
    pass


class PathStep(_Rooted, kind="path_step"):
    depth: int
    via: str | None
    strength: str | None


class MergedPathFields(Fields, kind="merged_path"):
    count: int
    address: JavaObject  # of one of the objects


def reachability_text(session: Session, obj: JavaObject) -> str:
    """Say how strongly an object is reachable. That no path is stronger is sure only if every reference was read."""
    strength = session.heap.strength(obj)
    path = session.heap.root_path(obj) if strength == Strength.CONSERVATIVE else None
    if path and path.root.kind == "inferred":
        return f"reachable only from an inferred root: {path.root.detail}"
    if strength == Strength.UNREACHABLE and session.heap.unseen_roots() and not session.problems.partial:
        return "unreachable: it is garbage, unless a root that the dump does not show keeps it"
    doubtful = strength != Strength.STRONG and session.problems.partial
    return REACHABILITY[strength] + (", unless what could not be read refers to it" if doubtful else "")


def root_text(group: RootGroup) -> str:
    text = f"weak {group.kind}" if group.weak else group.kind
    if group.thread:
        text += f" {'' if group.kind == 'thread' else 'of '}{thread_text(group.thread)}"
    if group.frame:
        text += f", in {frame_text(group.frame)}"
    if group.detail:
        text += f", {group.detail}"
    return text if group.exact or group.kind == "inferred" else f"{text}, scanned conservatively"


def root_fields(group: RootGroup, obj: JavaObject | None) -> RootFields:
    return RootFields(
        address=obj,
        class_=obj.java_class if obj else None,
        root=group.kind,
        detail=group.detail,
        thread=group.thread,
        method=group.frame.method.full_name if group.frame else None,
        weak=group.weak,
        conservative=not group.exact,
    )


def labelled_edge(label: str, strength: Strength) -> str:
    return label if strength == Strength.STRONG else f"{label} ({strength.word})"


def path_records(session: Session, target: JavaObject, whole: bool = False, indent: str = "") -> Iterator[Record]:
    if path := session.heap.root_path(target):
        yield from step_records(session, path, whole, indent)


def merged_records(session: Session, paths: Sequence[MergedPath], whole: bool = False) -> Iterator[Record]:
    limit = session.scope.row_limit(SHOWN_PATHS, whole)
    for example, targets in paths[:limit]:
        fields = MergedPathFields(count=len(targets), address=targets[0])
        yield record(fields, f"{counted(len(targets), 'object')} by a path like this:")
        yield from step_records(session, example, whole, "  ")
    yield from omitted(len(paths), limit)


def step_records(session: Session, path: RootPath, whole: bool, indent: str) -> Iterator[Record]:
    first = PathStep(**vars(root_fields(path.root, path.first)), depth=0, via=None, strength=None)
    yield record(first, [f"{indent}root: {root_text(path.root)}", f"{indent}  {object_text(path.first)}"])
    length = len(path.references) + 1
    is_short = whole or session.scope.every_record or length <= 2 * PATH_ENDS + 1
    elided = range(1, 1) if is_short else range(PATH_ENDS, length - PATH_ENDS)
    for depth in [*range(1, elided.start), *range(elided.stop, length)]:
        if elided and depth == elided.stop:
            yield caveat(f"{indent}  ... {counted(len(elided), 'step')} left out", omitted=len(elided))
        _, via, strength, obj = path.references[depth - 1]
        step = PathStep(address=obj, class_=obj.java_class, depth=depth, via=via, strength=strength.word)
        yield record(step, f"{indent}  {labelled_edge(via, strength)} -> {object_text(obj)}")


def unrooted_notes(session: Session, live_bytes: int) -> Iterator[Record]:
    """Yield what the objects hang from that no root reaches, if they are many and the dump's format omits roots."""
    yield from inference_notes(session)
    groups = session.heap.unrooted(max(live_bytes // UNROOTED_DIVISOR, LEAST_UNROOTED))
    groups = [(objects, size) for objects, size in groups if size >= LEAST_HELD * len(objects)]
    for objects, size in groups[:SHOWN_UNROOTED]:
        holders = counted(len(objects), f"{objects[0].java_class.name} object")
        yield caveat(
            f"No root in the file reaches {size_text(size)} that hang from {holders} (!elementinfo "
            f"{objects[0].address:#x}). If a collection came before the dump, as it does unless -all or jhsdb wrote "
            "it, a root is missing and that is the holder. Otherwise it may be garbage."
        )


def inference_notes(session: Session) -> list[Record]:
    """Return a caveat for an answer that rests on roots, if the dump records none."""
    return [] if session.has(Service.ROOTS) else [caveat(NO_ROOTS)]


def gap_notes(session: Session) -> list[Record]:
    if notes := inference_notes(session):
        return notes
    gaps = session.heap.unseen_roots()
    return [caveat(f"Roots that this dump does not show: {'; '.join(gaps)}.")] if gaps else []

from collections import Counter
from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Fields, JavaThread, Record, Session, matcher, note, object_text, row

from ._root_paths import gap_notes, root_fields, root_text


class RootCountFields(Fields, kind="root_count"):
    root: str
    detail: str | None
    weak: bool
    conservative: bool
    count: int


def run(
    session: Session,
    kind: Annotated[str | None, "list the roots whose kind or detail has this text; * is a wildcard"] = None,
    *,
    thread: Annotated[JavaThread | None, "list this thread's roots"] = None,
    all_: Annotated[bool, "list every root"] = False,
) -> Iterator[Record]:
    """Count the garbage collector's roots by kind, or list them.

    A class that is never unloaded is a root, and keeps its static fields. A word in a frame whose type the dump does
    not tell is taken for a root if an object starts there; those are marked as scanned conservatively.

    Example:
        !roots
        !roots JNI global
        !roots --thread main
    """
    matches = matcher(kind)
    chosen = [
        (group, objects)
        for group, objects in session.heap.roots()
        if thread in (None, group.thread) and (matches(group.kind) or matches(group.detail or ""))
    ]
    if kind or thread or all_:
        for group, objects in chosen:
            for obj in objects:
                yield row(root_fields(group, obj), {"root": root_text(group), "object": object_text(obj)})
        if not chosen:
            yield note(f"No root matches{session.problems.among('roots')}.")
    else:
        counts: Counter[tuple[bool, str, str, bool]] = Counter()
        for group, objects in chosen:
            counts[group.weak, group.kind, group.detail or "", not group.exact] += len(objects)
        for (weak, name, detail, guessed), count in sorted(counts.items()):
            is_scanned = guessed and name != "inferred"
            remarks = filter(None, [detail, "weak" if weak else "", "scanned conservatively" if is_scanned else ""])
            fields = RootCountFields(root=name, detail=detail or None, weak=weak, conservative=guessed, count=count)
            yield row(fields, {"roots": count, "kind": name, "detail": ", ".join(remarks)})
    yield from gap_notes(session)

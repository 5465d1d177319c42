from collections import Counter
from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import JavaThread, Record, Session, note, row
from ddrshell.describe import object_text
from ddrshell.heap.model import Heap
from ddrshell.reports.paths import gap_notes, root_fields, root_text
from ddrshell.text import matcher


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
    reach, matches = session.service(Heap).reach(), matcher(kind)
    chosen = [
        (group, nodes)
        for group, nodes in reach.graph.roots
        if len(nodes) and thread in (None, group.thread) and (matches(group.kind) or matches(group.detail or ""))
    ]
    if kind or thread or all_:
        for group, nodes in chosen:
            for found in map(reach.index.object, nodes):
                cells = {"root": root_text(group), "object": object_text(found)}
                yield row("root", cells, address=found, **{"class": found.java_class}, **root_fields(group))
        if not chosen:
            yield note(f"No root matches{session.problems.among('roots')}.")
        yield from gap_notes(reach)
        return
    counts: Counter[tuple[bool, str, str, bool]] = Counter()
    for group, nodes in chosen:
        counts[group.weak, group.kind, group.detail or "", not group.exact] += len(nodes)
    for (weak, name, detail, guessed), count in sorted(counts.items()):
        remarks = filter(None, [detail, "weak" * weak, "scanned conservatively" * guessed])
        columns = {"roots": count, "kind": name, "detail": ", ".join(remarks)}
        yield row("root_count", columns, root=name, detail=detail or None, weak=weak, conservative=guessed, count=count)
    yield from gap_notes(reach)

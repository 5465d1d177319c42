"""How a view of the heap differs from the same view of another dump."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from ddrshell.api import Fields, Record, Session, changes, note, omitted, row, summed

from ._root_paths import inference_notes

Rows = Iterable[tuple[str, Sequence[int]]]  # a name that holds across dumps, and its figures
FIELDS = {"objects": "count", "bytes": "bytes", "retained": "retained"}


class SizeChange(Fields, kind="size_change"):
    by: str
    name: str
    count: int | None = None
    count_change: int | None = None
    bytes: int | None = None
    bytes_change: int | None = None
    retained: int | None = None
    retained_change: int | None = None


def change_records(
    session: Session, earlier: Path, view: Callable[[Session], Rows], by: str, figures: str, limit: int | None
) -> Iterator[Record]:
    """Yield the rows that differ. `figures` names theirs, with keys of FIELDS, and the last one gives the order."""
    now, titles = summed(view(session)), figures.split()
    with session.other(earlier) as other:
        before, caveats = summed(view(other)), inference_notes(other)
    changed = sorted(changes(before, now), key=lambda change: (-abs(change.growth[-1]), change.key))
    for change in changed[:limit]:
        after, growth = (dict(zip(titles, each, strict=True)) for each in (change.after, change.growth))
        fields = {FIELDS[title]: after[title] for title in titles}
        fields |= {f"{FIELDS[title]}_change": growth[title] for title in titles}
        cells = {f"+{title}": growth[title] for title in titles} | {titles[-1]: change.after[-1]}
        yield row(SizeChange(by=by, name=change.key, **fields), {**cells, by: change.key})
    yield from omitted(len(changed), limit)
    if not changed:
        yield note(f"No {by} differs{session.problems.among('objects')}.")
    yield from inference_notes(session) or caveats

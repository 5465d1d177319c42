"""How a view of the heap differs from the same view of another dump."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ddrshell.api import Fields, Record, Service, Session, ShellError, changes, note, omitted, row, summed

from ._root_paths import inference_notes

Rows = Iterable[tuple[str, Sequence[int]]]  # a name that holds across dumps, and its figures
FIELDS = {"objects": "count", "bytes": "bytes", "retained": "retained"}
NAMED_BY_FIELDS = ("loader", "owner", "path", "holder", "thread", "threadlocal")


class SizeChange(Fields, kind="size_change"):
    by: str
    name: str
    count: int | None = None
    count_change: int | None = None
    bytes: int | None = None
    bytes_change: int | None = None
    retained: int | None = None
    retained_change: int | None = None


@contextmanager
def comparable(session: Session, earlier: Path, by: str) -> Iterator[Session]:
    """Open the other dump. Refuse one that would give the same rows other names, as all would seem to have changed."""
    with session.other(earlier) as other:
        if by in NAMED_BY_FIELDS and other.has(Service.FIELDS) != session.has(Service.FIELDS):
            raise ShellError(
                f"only one of this dump and {earlier} has fields, so their {_noun(by)}s cannot be compared; "
                "'!histogram --retained --diff' compares their classes"
            )
        yield other


def change_records(
    session: Session, earlier: Path, view: Callable[[Session], Rows], by: str, figures: str, limit: int | None
) -> Iterator[Record]:
    """Yield the rows that differ. `figures` names theirs, with keys of FIELDS, and the last one gives the order."""
    now, titles = summed(view(session)), figures.split()
    with comparable(session, earlier, by) as other:
        before, caveats = summed(view(other)), inference_notes(other)
    changed = sorted(changes(before, now), key=lambda change: (-abs(change.growth[-1]), change.key))
    for change in changed[:limit]:
        after, growth = (dict(zip(titles, each, strict=True)) for each in (change.after, change.growth))
        fields = {FIELDS[title]: after[title] for title in titles}
        fields |= {f"{FIELDS[title]}_change": growth[title] for title in titles}
        cells = {f"+{title}": growth[title] for title in titles} | {titles[-1]: change.after[-1]}
        yield row(SizeChange(by=by, name=change.key, **fields), {**cells, _noun(by): change.key})
    yield from omitted(len(changed), limit)
    if not changed:
        yield note(f"No {_noun(by)} differs{session.problems.among('objects')}.")
    yield from inference_notes(session) or caveats


def _noun(by: str) -> str:
    return "thread-local" if by == "threadlocal" else by

"""What-if changes as records."""

from collections.abc import Iterator, Sequence

from ddrshell.api import Fields, Pointer, Record, Session, counted, note, record
from ddrshell.target.overlay import Change


class ChangeFields(Fields, kind="change"):
    address: Pointer
    size: int
    target: str
    before: str
    after: str
    undone: bool


def change_record(change: Change, undone: bool = False) -> Record:
    old, new = (change.after, change.before) if undone else (change.before, change.after)
    text = f"{'Undid' if undone else 'Set'} {change.target}: {old} -> {new}"
    return record(
        ChangeFields(
            address=Pointer(change.address),
            size=len(change.data),
            target=change.target,
            before=change.before,
            after=change.after,
            undone=undone,
        ),
        text,
    )


def transition(session: Session, earlier: Sequence[Change]) -> Iterator[Record]:
    """How the dump's changes now differ from the earlier ones."""
    now = session.changes
    common = next((at for at, pair in enumerate(zip(earlier, now, strict=False)) if pair[0] != pair[1]), None)
    common = min(len(earlier), len(now)) if common is None else common
    yield from (change_record(change, undone=True) for change in reversed(earlier[common:]))
    yield from map(change_record, now[common:])
    altered = f"The dump is altered by {counted(len(now), 'change')}, in memory only."
    yield note(altered if now else "The dump is as it was written.")

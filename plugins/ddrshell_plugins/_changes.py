"""What-if changes as records."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from operator import eq

from ddrshell.api import Fields, Pointer, Record, Session, counted, note, record
from ddrshell.target.overlay import Change


class ChangeFields(Fields, kind="change"):
    address: Pointer
    size: int
    target: str
    before: str
    after: str
    undone: bool


class SnapshotFields(Fields, kind="snapshot"):
    name: str
    changes: int


def snapshot_record(name: str, changes: Sequence[Change]) -> Record:
    count = len(changes)
    return record(SnapshotFields(name=name, changes=count), f"Snapshot {name}: {counted(count, 'change')}")


def change_record(change: Change, undone: bool = False) -> Record:
    old, new = (change.after, change.before) if undone else (change.before, change.after)
    text = f"{'Undid' if undone else 'Set'} {change.target}: {old} -> {new}"
    address, size = Pointer(change.address), len(change.data)
    fields = ChangeFields(
        address=address, size=size, target=change.target, before=change.before, after=change.after, undone=undone
    )
    return record(fields, text)


def transition(session: Session, earlier: Sequence[Change]) -> Iterator[Record]:
    """Yield the changes that were undone and made since the earlier ones, and then the dump's state."""
    now = session.changes
    common = sum(takewhile(bool, map(eq, earlier, now)))  # how many changes at the start are the same
    yield from (change_record(change, undone=True) for change in reversed(earlier[common:]))
    yield from map(change_record, now[common:])
    altered = f"The dump is altered by {counted(len(now), 'change')}, in memory only."
    yield note(altered if now else "The dump is as it was written.")

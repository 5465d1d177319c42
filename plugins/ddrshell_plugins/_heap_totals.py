"""The total that ends a count of the heap's objects."""

from ddrshell.api import Fields, Record, Session, Total, record


class ObjectTotal(Fields, kind="total"):
    count: int
    bytes: int
    includes_garbage: bool
    partial: bool
    coverage: str


def total_record(session: Session, total: Total, live: bool, partial: bool, text: str) -> Record:
    """Return the total's record: its text, and then which objects it includes."""
    coverage, garbage = session.heap.coverage(live), not live and not session.heap.hidden_garbage()
    objects, size = total
    fields = ObjectTotal(count=objects, bytes=size, includes_garbage=garbage, partial=partial, coverage=coverage)
    return record(fields, [text, coverage])

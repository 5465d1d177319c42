"""Show native memory by category, and how much of the core nothing explains.

The tree is the VM's own account: on OpenJ9 all that it allocated or reserved, and on HotSpot what it took from
malloc under -XX:NativeMemoryTracking. The second table, which on HotSpot needs JDK 21, sorts the bytes that the core
holds. A leak in a JNI library has no tags, and grows the untagged remainder; so do malloc's free memory and the
collector's side tables. A javacore has only the tree.

Example:
    !nativememinfo
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from ddrshell.analysis.native.accounting import Coverage, coverage
from ddrshell.api import Fields, Pointer, Record, Service, Session, Unsupported, caveat, omitted, row
from ddrshell.model.native_blocks import Amount, Category

from ._native_blocks import growth

LARGEST = 5
COUNTERS_ONLY = "These are the VM's counters. Before JDK 21 no block is read, so the core's bytes are not sorted."
UNCOUNTED = "These are the VM's counters. What native libraries allocate is not among them; a core would show it."


class NativeCategory(Fields, kind="native_category"):
    category: str
    path: Sequence[str]
    blocks: int
    bytes: int


class CoreUseFields(Fields, kind="core_use"):
    use: str
    bytes: int


class UntaggedFields(Fields, kind="untagged"):
    address: Pointer
    end: Pointer
    bytes: int
    zeros: int


class CoreUseChangeFields(Fields, kind="core_use_change"):
    use: str
    bytes: int
    bytes_change: int


def run(
    session: Session,
    *,
    diff: Annotated[Path | None, "show the growth since this other dump"] = None,
    all_: Annotated[bool, f"every untagged range, not only the {LARGEST} largest"] = False,
) -> Iterator[Record]:
    if diff is not None:
        yield from _growth(session, diff)
        return
    for path, amount in _flattened(session.vm.native_categories()):
        cells = {"bytes": amount.bytes, "blocks": amount.blocks, "category": "  " * (len(path) - 1) + path[-1]}
        yield row(NativeCategory(category=path[-1], path=path, blocks=amount.blocks, bytes=amount.bytes), cells)
    covered = _coverage(session)
    if covered is None:
        yield caveat(COUNTERS_ONLY if session.has(Service.PROCESS) else UNCOUNTED)
        return
    for use, size in covered.by_use.items():
        yield row(CoreUseFields(use=use, bytes=size), {"bytes": size, "in the core": use})
    limit = session.scope.row_limit(LARGEST, all_)
    for start, end, size, written in sorted(covered.untagged, key=lambda stretch: -stretch.written)[:limit]:
        cells = {"bytes": written, "untagged between": Pointer(start), "and": Pointer(end)}
        yield row(UntaggedFields(address=Pointer(start), end=Pointer(end), bytes=written, zeros=size - written), cells)
    yield from omitted(len(covered.untagged), limit)


def _coverage(session: Session) -> Coverage | None:
    try:
        return coverage(session.vm) if session.has(Service.PROCESS) else None
    except Unsupported:
        return None


def _flattened(category: Category, above: tuple[str, ...] = ()) -> Iterator[tuple[list[str], Amount]]:
    """Yield the path and the total of each category. What a parent holds itself becomes its last child."""
    path = (*above, category.name)
    children = [child for child in category.children if any(child.total)]
    yield list(path), category.total
    for child in children:
        yield from _flattened(child, path)
    if children and any(category.own):
        yield [*path, "Other"], category.own


def _growth(session: Session, earlier: Path) -> Iterator[Record]:
    now, covered = _own_amounts(session.vm.native_categories()), _coverage(session)
    with session.other(earlier) as other:
        before, covered_before = _own_amounts(other.vm.native_categories()), _coverage(other)
    *rows, total = growth("category", now, before)
    yield from rows
    if covered is None or covered_before is None:
        yield total
        yield caveat(COUNTERS_ONLY if session.has(Service.PROCESS) else UNCOUNTED)
        return
    uses, earlier_uses = covered.by_use, covered_before.by_use
    for use, size in (dict.fromkeys(earlier_uses, 0) | uses).items():
        if change := size - earlier_uses.get(use, 0):
            cells = {"+bytes": change, "bytes": size, "in the core": use}
            yield row(CoreUseChangeFields(use=use, bytes=size, bytes_change=change), cells)
    yield total


def _own_amounts(parent: Category) -> dict[str, Amount]:
    """Return each category's amount by its path, without its children's, so that the changes add up."""
    amounts = {parent.name: parent.own}
    for child in parent.children:
        amounts |= {f"{parent.name} / {path}": amount for path, amount in _own_amounts(child).items()}
    return amounts

"""Counts of objects by class, package, loader or jar as records, and how they differ between two dumps."""

from collections.abc import Callable, Iterator, Mapping

from ddrshell.api import Fields, Pointer, Record, Total, changes, omitted, record, row, summed
from ddrshell.internal import Bar, Group, Grouping

LINKS = {"class": "!classinfo", "loader": "!elementinfo"}
Totals = Mapping[Group, Total]


class HistogramGrowth(Fields, kind="total"):
    count_change: int
    bytes_change: int


class _Count(Fields):
    count: int
    bytes: int
    address: Pointer | None
    retained: int | None
    retained_objects: int | None


class _Growth(Fields):
    count: int
    bytes: int
    count_change: int
    bytes_change: int
    retained: int | None
    retained_change: int | None


class ClassCount(_Count, kind="class_count"):
    class_: str


class PackageCount(_Count, kind="package_count"):
    package: str


class LoaderCount(_Count, kind="loader_count"):
    loader: str


class JarCount(_Count, kind="jar_count"):
    jar: str


class ClassChange(_Growth, kind="class_change"):
    class_: str


class PackageChange(_Growth, kind="package_change"):
    package: str


class LoaderChange(_Growth, kind="loader_change"):
    loader: str


class JarChange(_Growth, kind="jar_change"):
    jar: str


# The field with the name, and the records' types.
KINDS: dict[str, tuple[str, Callable[..., Fields], Callable[..., Fields]]] = {
    "class": ("class_", ClassCount, ClassChange),
    "package": ("package", PackageCount, PackageChange),
    "loader": ("loader", LoaderCount, LoaderChange),
    "jar": ("jar", JarCount, JarChange),
}


def count_records(
    totals: Totals, by: Grouping, limit: int | None, whole: int, retained: Totals | None = None
) -> Iterator[Record]:
    """Yield a row for each group, with its share of `whole` bytes. With `retained`, that gives the order and share."""
    (field, counted, _), groups = KINDS[by], list(totals)
    if retained is not None:
        groups.sort(key=lambda group: -retained.get(group, Total()).bytes)
    for group in groups[:limit]:
        total, kept = totals[group], None if retained is None else retained.get(group, Total())
        link = Pointer(group.address, LINKS[by]) if group.address else None
        cells: dict[str, object] = {"objects": total.objects, "bytes": total.bytes}
        cells |= {"retained": kept.bytes} if kept else {}
        cells |= {"share": Bar((kept or total).bytes / max(whole, 1))}
        cells |= {by: f"{group.name}  {link}" if link and by == "loader" else group.name}
        figures = {"retained": kept and kept.bytes, "retained_objects": kept and kept.objects}
        yield row(
            counted(**{field: group.name}, count=total.objects, bytes=total.bytes, address=link, **figures), cells
        )
    yield from omitted(len(groups), limit)


def by_name(totals: Totals, retained: Totals | None = None) -> dict[str, tuple[int, ...]]:
    """Return the figures of each name, as addresses mean nothing across dumps. `retained` must be by name already."""
    figures = summed((group.name, total) for group, total in totals.items())
    if retained is None:
        return figures
    return {name: (*own, retained.get(Group(name, 0), Total()).bytes) for name, own in figures.items()}


def growth_records(
    before: Mapping[str, tuple[int, ...]], now: Mapping[str, tuple[int, ...]], by: Grouping, limit: int | None
) -> Iterator[Record]:
    """Yield what has changed between two results of `by_name`, and then the total."""
    field, _, changed_type = KINDS[by]
    changed = sorted(changes(before, now), key=lambda change: (-abs(change.growth[-1]), change.key))
    for change in changed[:limit]:
        (objects, size, *kept), (more_objects, more_bytes, *more_kept) = change.after, change.growth
        cells = {"+objects": more_objects, "+bytes": more_bytes}
        cells |= {"+retained": more_kept[0], "retained": kept[0]} if kept else {"objects": objects, "bytes": size}
        figures = {"count": objects, "bytes": size, "count_change": more_objects, "bytes_change": more_bytes}
        retained = {"retained": cells.get("retained"), "retained_change": cells.get("+retained")}
        yield row(changed_type(**{field: change.key}, **figures, **retained), {**cells, by: change.key})
    objects, size = (sum(change.growth[column] for change in changed) for column in range(2))
    yield from omitted(len(changed), limit)
    text = f"Change: {objects:+,} objects, {size:+,} bytes."
    yield record(HistogramGrowth(count_change=objects, bytes_change=size), text)

from collections import Counter
from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Fields, JavaClass, Record, Service, Session, Total, counted, note, omitted, record, row
from ddrshell.internal import Namesakes
from ddrshell.model.signatures import PRIMITIVE_SIZES

ROWS = 25


class ObjectSizeFields(Fields, kind="object_size"):
    class_: JavaClass
    size: int | None  # This and the next two are of one instance, and None for an array class.
    data: int | None
    overhead: int | None
    count: int
    bytes: int
    fields: dict[str, int]  # how many of each type the class itself declares
    inherited: int
    hidden: int


def run(
    session: Session,
    class_: Annotated[Namesakes | None, "only this class"] = None,
    *,
    live: Annotated[bool, "count only strongly reachable objects"] = False,
    unused: Annotated[bool, "also the classes that have no instance"] = False,
    all_: Annotated[bool, f"every row, not the first {ROWS}"] = False,
) -> Iterator[Record]:
    """Show how much of each class's instances is data, and how much overhead.

    Data is what the fields need, inherited ones included. Overhead is the header, the VM's hidden fields and padding.
    The classes whose instances have the most overhead in all come first, and arrays last.

    Example:
        !objectsizeinfo
        !objectsizeinfo java.lang.String
    """
    session.require(Service.DECLARATIONS)
    totals = {group.address: total for group, total in session.heap.histogram(live).items()}
    sizes = []
    for each in class_ or (session.classes() if unused else map(session.vm.classes.at, totals)):
        with session.problems.guard(f"the fields of {each.name}"):
            if class_ or not each.is_interface:
                sizes.append(_sizes(session, each, totals.get(each.address, Total(0, 0))))
    sizes.sort(key=lambda each: (each.size is None, -(each.overhead or 0) * each.count, -each.bytes, each.class_.name))
    limit = session.scope.row_limit(ROWS, all_)
    for fields in sizes[:limit]:
        yield record(fields, _lines(fields)) if class_ else row(fields, _cells(fields))
    yield from omitted(len(sizes), limit)
    if not class_:
        whole, overhead = sum(each.bytes for each in sizes), sum((each.overhead or 0) * each.count for each in sizes)
        total = "Partial total" if session.problems.partial else "Total"
        yield note(f"{total}: {counted(whole, 'byte')}, of which {overhead:,} are overhead outside arrays.")
    yield note(session.heap.coverage(live))


def _sizes(session: Session, java_class: JavaClass, total: Total) -> ObjectSizeFields:
    declared = [field for field in java_class.instance_fields if not field.hidden]
    own = Counter("object" if f.is_reference else f.type_name for f in declared if f.declared_in is java_class)
    size = None if java_class.is_interface else java_class.instance_size
    reference = session.vm.objects.reference_size
    data = sum(PRIMITIVE_SIZES.get(field.signature, reference) for field in declared) if size else None
    count, total_bytes = total
    return ObjectSizeFields(
        class_=java_class,
        size=size or None,
        data=data,
        overhead=size - data if size and data is not None else None,
        count=count,
        bytes=total_bytes,
        fields=dict(own.most_common()),
        inherited=len(declared) - own.total(),
        hidden=len(java_class.instance_fields) - len(declared),
    )


def _cells(sizes: ObjectSizeFields) -> dict[str, object]:
    cells = {"size": sizes.size, "data": sizes.data, "overhead": sizes.overhead}
    return {**cells, "count": sizes.count, "bytes": sizes.bytes, "class": sizes.class_.name}


def _lines(sizes: ObjectSizeFields) -> list[str]:
    lines = [f"{sizes.class_.name}: {counted(sizes.count, 'instance')}, {counted(sizes.bytes, 'byte')}"]
    if sizes.size is not None:
        kinds = {**sizes.fields, "inherited": sizes.inherited, "hidden": sizes.hidden}
        lines.append(f"  each    {counted(sizes.size, 'byte')}: {sizes.data} of data, {sizes.overhead} of overhead")
        lines.append(f"  fields  {', '.join(f'{count} {kind}' for kind, count in kinds.items() if count) or 'none'}")
    return lines

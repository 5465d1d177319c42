from collections.abc import Iterator
from typing import Annotated

from ddrshell.analysis.native.mappings import Mappings
from ddrshell.api import Address, Fields, Pointer, Record, Session, ShellError, caveat, row


class MappingFields(Fields, kind="mapping"):
    address: Pointer
    end: Pointer
    permissions: str | None
    size: int
    in_core: int | None
    file: str | None
    uses: list[str]


def run(
    session: Session,
    address: Annotated[Address | None, "only the mapping that has this address"] = None,
) -> Iterator[Record]:
    """List the process's memory mappings, with how much of each the core holds and what it was for.

    The permissions are those in the core. A dump that a VM writes itself may mark every mapping writable.

    Example:
        !mappings
        !mappings java.lang.System.out
    """
    mappings = [each for each in session.service(Mappings).all() if address is None or each.start <= address < each.end]
    report = session.vm.crash_report
    is_whole = report is None or report.lists_all_mappings
    if address is not None and not mappings:
        raise ShellError(f"{address:#x} is {'not mapped' if is_whole else 'in none of the mappings that are listed'}")
    if not is_whole:
        yield caveat("These are not all the mappings: only a whole crash log of Linux lists them all.")
    for low, high, access, held, path, areas in mappings:
        exact = [area for area in areas if address is not None and area.start <= address < area.end]
        uses = list(dict.fromkeys(area.use for area in exact or areas))
        start, end, size = Pointer(low), Pointer(high), high - low
        shown = uses if len(uses) <= 2 else [f"{uses[0]} and {len(uses) - 1:,} more"]
        in_core = {} if held is None else {"in core": {0: "none", size: "all"}.get(held, f"{held:,}")}
        what = ", ".join(filter(None, [*shown, path]))
        yield row(
            MappingFields(address=start, end=end, permissions=access, size=size, in_core=held, file=path, uses=uses),
            {"start": start, "end": end, "access": access, "size": size, **in_core, "what": what},
        )

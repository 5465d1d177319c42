from collections.abc import Iterator
from typing import Annotated

from ddrshell.analysis.native.mappings import Mappings
from ddrshell.api import Address, Fields, Pointer, Record, Session, ShellError, row


class MappingFields(Fields, kind="mapping"):
    address: Pointer
    end: Pointer
    permissions: str | None
    size: int
    in_core: int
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
    service = session.service(Mappings)
    found = service.all() if address is None else [each] if (each := service.at(address)) else None
    if found is None:
        raise ShellError(f"{address:#x} is not mapped")
    for mapping in found:
        exact = [area for area in mapping.areas if address is not None and area.start <= address < area.end]
        uses = list(dict.fromkeys(area.use for area in exact or mapping.areas))
        path, size = mapping.module.path if mapping.module else None, mapping.end - mapping.start
        shown = uses if len(uses) <= 2 else [f"{uses[0]} and {len(uses) - 1:,} more"]
        start, end = Pointer(mapping.start), Pointer(mapping.end)
        cells = {"start": start, "end": end, "access": mapping.permissions, "size": size}
        yield row(
            MappingFields(
                address=start,
                end=end,
                permissions=mapping.permissions,
                size=size,
                in_core=mapping.held,
                file=path,
                uses=uses,
            ),
            {
                **cells,
                "in core": "all" if mapping.held == size else f"{mapping.held:,}" if mapping.held else "none",
                "what": ", ".join([*shown, *filter(None, [path])]),
            },
        )

from collections.abc import Iterator
from typing import Annotated, Literal

from ddrshell.api import Fields, Pointer, Record, Service, Session, caveat, counted, note, row
from ddrshell.internal import Bar


class RomSectionFields(Fields, kind="rom_section"):
    section: str
    bytes: int
    share: float


def run(
    session: Session, where: Annotated[Literal["all", "local", "shared"], "in the shared class cache, or not"] = "all"
) -> Iterator[Record]:
    """Show what the bytes of OpenJ9's ROM classes are spent on.

    Classes in the shared class cache count whether or not they are loaded. The line and variable tables that the cache
    keeps in its debug area are no part of a ROM class.

    Example:
        !romclasssummary
        !romclasssummary local
    """
    session.require(Service.CODE)
    count, sections, blank = session.vm.class_files.rom_summary(None if where == "all" else where == "shared")
    sizes = {**sections, "not known": sum(blank.values())}
    whole = sum(sizes.values())
    for section, size in sorted(sizes.items(), key=lambda item: -item[1]):
        if size:
            fields = RomSectionFields(section=section, bytes=size, share=size / whole)
            yield row(fields, {"bytes": size, "share": Bar(fields.share), "section": section})
    total = "Partial total" if session.problems.partial else "Total"
    classes = counted(count, "ROM class", "ROM classes")
    yield note(f"{total}: {counted(whole, 'byte')} in {classes}.", classes=count, bytes=whole)
    if blank:
        which = counted(len(blank), "shared class", "shared classes")
        yield caveat(
            f"The dump has zeros in place of the methods of {which} that the VM has not loaded, so their sections "
            f"are not known.  {Pointer(min(blank), '!j9romclass')}"
        )

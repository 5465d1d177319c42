from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Address, Case, Fields, Pointer, Record, Service, Session, heading, record

from ._meanings import Meanings


class MeaningFields(Fields, kind="meaning"):
    address: Pointer
    what: str
    meaning: str
    next: Pointer | str | None


def run(session: Session, expression: Annotated[Address, "an address, or any other 64-bit value"]) -> Iterator[Record]:
    """Say what a value is, and which command shows more.

    It may be an object or one of its fields, a compressed or coloured reference, a class, a method, a thread's
    structure, compiled code, a slot in a thread's stack, one of the VM's segments, a tagged block, a symbol, or just a
    place in a mapping. All that apply are listed, the most specific first. Only an address inside an object makes this
    walk the heap.

    Example:
        !whatis java.lang.System.out
        !whatis java.lang.String
    """
    if not (session.vm.crash_report or session.has(Service.OBJECTS)):
        session.require(Service.PROCESS)
    yield heading(f"{expression:#x}")
    if session.has(Service.PROCESS) and (reason := session.missing(Service.THREADS)):
        session.problems.report(f"objects, classes, threads and blocks were not looked at: {reason}")
    for what, text, link in Meanings(session, Case(session), search=True).of(expression):
        line = f"  {what:<9}  {text}" + (f"  {link}" if link else "")
        yield record(MeaningFields(address=Pointer(expression), what=what, meaning=text, next=link and str(link)), line)

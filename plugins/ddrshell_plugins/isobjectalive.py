from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Fields, JavaObject, Pointer, Record, Session, Strength, record

from ._root_paths import gap_notes, inference_notes, reachability_text


class LivenessFields(Fields, kind="liveness"):
    address: JavaObject
    live: bool
    reachability: str


def run(session: Session, expression: Annotated[JavaObject, "an object"]) -> Iterator[Record]:
    """Say whether an object is live, and how strongly it is reachable.

    Example:
        !isobjectalive java.lang.System.out
    """
    strength = session.heap.strength(expression)
    lines = [f"{expression.address:#x} is {'live' if strength.is_live else 'not live'}."]
    lines.append(f"It is {reachability_text(session, expression)}.")
    if strength != Strength.UNREACHABLE:
        lines[-1] += f"  {Pointer(expression.address, '!rootpath')}"
    yield record(LivenessFields(address=expression, live=strength.is_live, reachability=strength.word), lines)
    yield from inference_notes(session) if strength.is_live else gap_notes(session)

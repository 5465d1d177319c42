from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import (
    Fields,
    JavaClass,
    JavaObject,
    Record,
    Session,
    caveat,
    counted,
    note,
    object_text,
    omitted,
    record,
    row,
)

from ._root_paths import gap_notes, inference_notes, labelled_edge, root_fields, root_text

ROWS = 50


class ReferrerFields(Fields, kind="referrer"):
    address: JavaObject
    class_: JavaClass
    via: str
    strength: str
    reachability: str


def run(
    session: Session,
    expression: Annotated[JavaObject, "an object"],
    *,
    live: Annotated[bool, "only referrers that are strongly reachable"] = False,
    all_: Annotated[bool, f"every referrer, not the first {ROWS}"] = False,
) -> Iterator[Record]:
    """List the roots and the objects that refer to an object.

    Live referrers come first. One that is garbage may refer to an earlier object at the same address.

    Example:
        !referrers java.lang.System.out
    """
    heap, limit = session.heap, session.scope.row_limit(ROWS, all_)
    roots, references = heap.roots_of(expression), heap.referrers(expression, live)
    for group in roots:
        yield record(root_fields(group, None), f"root: {root_text(group)}")
    for holder, via, strength, _ in references[:limit]:
        state = heap.strength(holder).word
        how = {"via": via, "strength": strength.word, "reachability": state}
        cells = {"via": labelled_edge(via, strength), "reachable": state, "referrer": object_text(holder)}
        yield row(ReferrerFields(address=holder, class_=holder.java_class, **how), cells)
    yield from omitted(len(references), limit, f"Total: {counted(len(references), 'referrer')}; --all")
    if not roots and not references:
        nothing = "Nothing alive" if live else "Nothing"
        yield note(f"{nothing} refers to {expression.address:#x}{session.problems.among('references')}.")
        yield from gap_notes(session)
    else:
        yield from inference_notes(session)
    if not live and (reason := heap.hidden_garbage()):
        yield caveat(f"Garbage was not looked at: {reason}.")

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Literal

from ddrshell.analysis.heap.all_paths import AllPaths
from ddrshell.api import Fields, JavaObject, Record, Session, ShellError, caveat, counted, heading, note, record

from ._root_paths import gap_notes, inference_notes, reachability_text, step_records

PATHS = 10


class RootPathFields(Fields, kind="root_path"):
    number: int
    steps: int
    strength: str


def run(
    session: Session,
    expression: Annotated[JavaObject, "an object"],
    *,
    kind: Annotated[
        Literal["strong", "weak", "any"], "paths that keep it alive, those that do not, or both"
    ] = "strong",
    limit: Annotated[int | None, f"at most this many paths; by default {PATHS} on a screen, and 0 lifts that"] = None,
    all_: Annotated[bool, "every step of a long path"] = False,
) -> Iterator[Record]:
    """Show a path from a root for each reference to an object.

    To free the object, every strong one must be cut. Each reference gets its best path that does not pass through the
    object itself. A path is weak if it starts at a weak root, or has a soft, weak or phantom reference.

    Example:
        !rootpaths java.lang.System.out
        !rootpaths java.lang.System.out --kind any --limit 3
    """
    if limit is not None and limit < 0:
        raise ShellError(f"--limit {limit} is negative")
    most = session.scope.row_limit(PATHS) if limit is None else limit or None
    search, count = AllPaths(session.heap, expression), 0
    paths = search.find(strong=kind != "weak", weak=kind != "strong")
    for count, (path, strength) in enumerate(islice(paths, most), 1):
        if count > 1:
            yield heading()
        fields = RootPathFields(number=count, steps=len(path.references), strength=strength.word)
        yield record(fields, f"path {count}, {strength.word}:")
        yield from step_records(session, path, all_, "  ")
    if next(paths, None):
        yield caveat("There are more paths; --limit 0 shows all.")
    if search.undecided:
        referrers = counted(search.undecided, "referrer")
        yield caveat(f"Left out: {referrers} that the object leads to, as the search for another way was given up.")
    if count:
        yield from inference_notes(session)
        return
    which, state = "" if kind == "any" else f"{kind} ", reachability_text(session, expression)
    yield note(f"No reference to {expression.address:#x} has a {which}path{session.problems.among('references')}.")
    yield note(f"It is {state}.")
    yield from gap_notes(session)

"""The objects that a command's words stand for."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ddrshell.api import (
    Damaged,
    JavaClass,
    JavaObject,
    ObjectSet,
    Record,
    Session,
    ShellError,
    Unsupported,
    caveat,
    counted,
    matcher,
)
from ddrshell.internal import spelt_out

HELP = "classes, exact.CLASS without subtypes, class names with *, or objects; after |, those of all the records"
WHERE_HELP = "only the instances that meet this condition, as in !instances"
SKIP_HELP = "also pass over the classes that match; may be repeated"
EXACT = "exact."  # before a class, it leaves out the subtypes
ADDRESS = re.compile(r"0x[0-9a-f]{1,16}")
PATTERN = re.compile(r"[\w$./\[\]]*\*[\w$./\[\]*]*")


def chosen_objects(session: Session, words: Sequence[str], where: Sequence[str] = ()) -> tuple[ObjectSet, list[Record]]:
    """Return the live ones among the objects, and caveats on the others. A class stands for its subtypes too."""
    heap, sets, addresses, nulls = session.heap, [], [], 0
    for given in dict.fromkeys(words):
        if ADDRESS.fullmatch(given):  # A pipe may give a million.
            addresses.append(int(given, 16))
            continue
        word = spelt_out(given, _class_names(session), whole=True)
        if PATTERN.fullmatch(word):
            matches = matcher(word)
            if not (classes := [each for each in session.classes() if matches(each.name)]):
                raise ShellError(f"no loaded class matches {word}{session.problems.among('classes')}")
            sets.append(heap.instances(classes, exact=True, where=where))
        elif word.startswith(EXACT) and not session.classes(word):
            name = spelt_out(word.removeprefix(EXACT), _class_names(session), whole=True)
            sets.append(heap.instances(session.classes(name) or session.class_of(name), exact=True, where=where))
        elif isinstance(value := list(session.classes(word)) or session.value(word), list | JavaClass):
            sets.append(heap.instances(value, where=where))
        elif value is None:
            nulls += 1
        elif isinstance(value, JavaObject) or type(value) is int:
            addresses.append(value.address if isinstance(value, JavaObject) else value)
        else:
            raise ShellError(f"{word} is {value!r}, which is neither a class nor an object")
    if where and (addresses or not sets):
        raise ShellError("--where picks among a class's instances, so give only classes with it")
    named = heap.views.union(sets, addresses)
    live, remarks = heap.views.live(named), [remark for each in sets for remark in each.remarks]
    if nulls:
        remarks.append(f"Left out: {counted(nulls, 'null')}.")
    if len(live) < len(named):
        remarks.append(f"Left out, as not strongly reachable: {counted(len(named) - len(live), 'object')}.")
    return live, [caveat(remark) for remark in dict.fromkeys(remarks)]


def _class_names(session: Session) -> Iterator[str]:
    yield from (each.name for each in session.classes())


def to_compare(
    session: Session, dump: Session, words: Sequence[str], where: Sequence[str], caveats: list[Record]
) -> ObjectSet:
    """Return the objects in the open dump or in the other, which may lack some classes. Add to the caveats."""
    known = []
    for word in words:
        try:
            if dump is not session:
                chosen_objects(dump, [word])
            known.append(word)
        except (Damaged, Unsupported):
            raise
        except ShellError as error:
            caveats.append(caveat(f"In {dump.path}, {word} counts as nothing: {error}."))
    objects, remarks = chosen_objects(dump, known, where if known else ())
    caveats += remarks if dump is session else [caveat(f"In {dump.path}: {each.lines[0]}") for each in remarks]
    return objects


def require_names(words: Sequence[str], earlier: Path) -> None:
    """Refuse an address, which would mean some other object in the other dump."""
    if address := next((word for word in words if re.match(r"\(*\d|[0-9A-Fa-f]{8,16}$", word)), None):
        raise ShellError(f"{address} is an address, which means nothing in {earlier}; name a class or a static field")

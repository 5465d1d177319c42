"""Tells a queue that is consumed too slowly from one that is used as a list, and that nothing consumes."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ddrshell.api import (
    Case,
    Frame,
    JavaClass,
    JavaMethod,
    JavaObject,
    JavaThread,
    RootPath,
    Session,
    Strength,
    Unsupported,
    is_library,
    items_of,
)

TAKING = r"take\w*|poll\w*|relaxedPoll|drain\w*|pop|removeFirst|removeLast"
TAKES = re.compile(rf"(Queue|Deque)\w*\.(({TAKING})\(|remove\(\))")
ADDS = re.compile(r"(Queue|Deque)\w*\.(add|offer|put|push)")
MAX_HOLDERS = 50  # objects that refer to the queue
MAX_OWNER_DEPTH = 100  # steps from the root


class Consumption(NamedTuple):
    is_consumed: bool
    reason: str
    threads: Sequence[JavaThread] = ()  # the consumers


def consumption(case: Case, queue: JavaObject, path: RootPath) -> Consumption:
    """Return whether anything takes from the queue, which lies on this path from a root."""
    session = case.session
    holders = _holders(session, queue, path)
    examples = dict.fromkeys(session.lookalikes(session.threads()).values())
    stacks = {thread: session.frames(thread) for thread in examples}
    try:
        return _by_code(case, queue, holders, stacks)
    except Unsupported:
        return _by_stacks(case, queue, holders, stacks)


def _holders(session: Session, queue: JavaObject, path: RootPath) -> dict[JavaClass, set[str]]:
    """Return the fields that hold the queue, or the nearest collection around it, by the class that has them."""
    steps = [
        step for step in session.heap.referrers(queue, live=True)[:MAX_HOLDERS] if step.strength == Strength.STRONG
    ]
    above = list(path.references[:MAX_OWNER_DEPTH])
    above = above[: next((at + 1 for at, step in enumerate(above) if step.target == queue), 0)]
    steps += [step for step in above if not step.holder.java_class.name.startswith("java.util.")][-1:]
    found: dict[JavaClass, set[str]] = {}
    for holder, via, _, _ in steps:
        name = via.removeprefix("static ").removeprefix(".")
        for owner in (holder.mirrored_class or holder.java_class).lineage:
            if any(field.name == name for field in owner.declared_fields):
                found.setdefault(owner, set()).add(name)
    return found


def _by_code(
    case: Case, queue: JavaObject, holders: dict[JavaClass, set[str]], stacks: dict[JavaThread, Sequence[Frame]]
) -> Consumption:
    session = case.session
    named_by = cache(session.members_named_by)
    fields = tuple(f"{owner.name}.{name}:" for owner, names in holders.items() for name in names)

    def takes(method: JavaMethod) -> bool:
        return any(map(TAKES.search, named_by(method)))

    def names_it(method: JavaMethod) -> bool:
        """Return whether it names one of the fields, or from outside their class a method that does."""
        members = named_by(method)
        called = (
            other
            for owner in holders
            for other in owner.methods
            if other.signature.endswith(";") and f"{other.full_name}{other.signature}" in members
        )
        return any(member.startswith(fields) for one in (method, *called) for member in named_by(one))

    def consumes(frame: Frame) -> bool:
        if TAKES.search(f"{frame.method.full_name}("):
            return queue in session.objects_in(frame)
        return (
            not is_library(frame) and takes(frame.method) and (names_it(frame.method) or _holds(session, frame, queue))
        )

    if threads := [thread for thread, frames in stacks.items() if any(map(consumes, frames))]:
        return Consumption(True, f"consumed by {case.threads(threads)}", threads)
    for method, has_queue in _methods_near(session, holders):
        if takes(method) and (has_queue or names_it(method)):
            return Consumption(True, f"{method.full_name} takes from the queue, but no thread is running it")
    near = f"of {' or '.join(owner.name for owner in holders)}, and none " if holders else ""
    return Consumption(False, f"nothing consumes the queue: no method {near}on a stack takes from it")


def _methods_near(session: Session, holders: dict[JavaClass, set[str]]) -> Iterator[tuple[JavaMethod, bool]]:
    """Yield the methods of the holders' source files, each with whether a lambda hands it the queue."""
    outer = {owner.name.partition("$")[0] for owner in holders}
    lambdas = [method for owner in holders if "$$Lambda" in owner.name for method in owner.methods]
    bodies = {member for method in lambdas for member in session.members_named_by(method)}
    for java_class in session.classes():
        if java_class.name.partition("$")[0] in outer and not java_class.is_array:
            for method in java_class.methods:
                yield method, method in lambdas or f"{method.full_name}{method.signature}" in bodies


def _by_stacks(
    case: Case, queue: JavaObject, holders: dict[JavaClass, set[str]], stacks: dict[JavaThread, Sequence[Frame]]
) -> Consumption:
    """Return a guess, for a dump that has no code: a consumer is a thread with the queue, other than its producer."""
    session, limit = case.session, "as this dump has no code to show it"
    first = next(items_of(queue) or iter(()), None)
    kind = first.java_class if isinstance(first, JavaObject) and not first.java_class.name.startswith("java.") else None
    taking, involved, producers = [], [], {session.health.failed_thread()}
    for thread, frames in stacks.items():
        for frame in frames:
            objects, name = session.objects_in(frame), frame.method.full_name
            if queue in objects and ADDS.search(name):
                producers.add(thread)
            elif (queue in objects and TAKES.search(f"{name}(")) or any(
                found.java_class is kind and not session.heap.referrers(found, live=True) for found in objects
            ):
                taking.append(thread)
            elif not is_library(frame) and (frame.method.owner in holders or _holds(session, frame, queue)):
                involved.append(thread)
    if len({*involved, *filter(None, producers)}) > 1:
        taking += involved
    if threads := [thread for thread in dict.fromkeys(taking) if thread not in producers]:
        return Consumption(True, f"probably consumed by {case.threads(threads)}; that is a guess, {limit}", threads)
    if any("Blocking" in owner.name or "Transfer" in owner.name for owner in queue.java_class.lineage):
        return Consumption(True, f"a blocking queue is meant to be consumed, but no consumer was seen, {limit}")
    return Consumption(False, f"no thread is seen to consume the queue; one may do so at times, {limit}")


def _holds(session: Session, frame: Frame, queue: JavaObject) -> bool:
    """Return whether the frame has the queue, or an object with the queue in a field."""
    return any(
        found == queue or any(found.expect(field) == queue for field in found.java_class.instance_fields)
        for found in session.objects_in(frame)
    )

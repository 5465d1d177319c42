"""Tells a queue that is consumed too slowly from one that is used as a list, and that nothing consumes."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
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
GIVES_QUEUE = re.compile(r"[:)]L[\w/$]*(Queue|Deque);$")  # a field's type, or a method's result
MAX_HOLDERS = 50  # objects that refer to the queue
MAX_OWNER_DEPTH = 100  # steps from the root
Holders = dict[JavaClass, set[str]]  # the names of fields, by the class that declares them
Stacks = dict[JavaThread, Sequence[Frame]]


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


def _holders(session: Session, queue: JavaObject, path: RootPath) -> Holders:
    """Return the fields that hold the queue, or the nearest collection around it, by the class that has them."""
    steps = [
        step for step in session.heap.referrers(queue, live=True)[:MAX_HOLDERS] if step.strength == Strength.STRONG
    ]
    above = list(path.references[:MAX_OWNER_DEPTH])
    above = above[: next((at + 1 for at, step in enumerate(above) if step.target == queue), 0)]
    steps += [step for step in above if not step.holder.java_class.name.startswith("java.util.")][-1:]
    found: Holders = {}
    for holder, via, _, _ in steps:
        if holder.java_class.name.startswith(f"{queue.java_class.name}$"):
            continue  # an iterator, or another of its own parts
        name = via.removeprefix("static ").removeprefix(".")
        for owner in (holder.mirrored_class or holder.java_class).lineage:
            if any(field.name == name for field in owner.declared_fields):
                found.setdefault(owner, set()).add(name)
    return found


class _Code:
    """Which methods take from one queue, judged by the fields and methods that their bytecodes name."""

    def __init__(self, session: Session, queue: JavaObject, holders: Holders) -> None:
        self._session, self._queue = session, queue
        self._named_by = cache(session.members_named_by)
        self._types = tuple(f"{each.name}." for each in queue.java_class.supertypes())
        fields = tuple(f"{owner.name}.{name}:" for owner, names in holders.items() for name in names)
        getters = (
            f"{method.full_name}{method.signature}"
            for owner in holders
            for method in owner.methods
            if method.signature.endswith(";") and any(member.startswith(fields) for member in self._named_by(method))
        )
        self._sources = (*fields, *getters)

    def takes(self, method: JavaMethod, has_queue: Callable[[], bool]) -> bool:
        """Return whether it takes from this queue. A call goes to the last queue that was named, or else to a local."""
        members, source = self._named_by(method), None
        for member in members:
            if GIVES_QUEUE.search(member):
                source = member
            elif TAKES.search(member) and member.startswith(self._types):
                named = [source] if source else members
                if any(each.startswith(self._sources) for each in named) or (source is None and has_queue()):
                    return True
        return False

    def consumes(self, frame: Frame) -> bool:
        if TAKES.search(f"{frame.method.full_name}("):
            return self._queue in self._session.objects_in(frame)
        return not is_library(frame) and self.takes(frame.method, lambda: _holds(self._session, frame, self._queue))


def _by_code(case: Case, queue: JavaObject, holders: Holders, stacks: Stacks) -> Consumption:
    code = _Code(case.session, queue, holders)
    if threads := [thread for thread, frames in stacks.items() if any(map(code.consumes, frames))]:
        return Consumption(True, f"consumed by {case.threads(threads)}", threads)
    for method, has_queue in _methods_near(case.session, holders):
        if code.takes(method, partial(bool, has_queue)):
            return Consumption(True, f"{method.full_name} takes from the queue, but no thread is running it")
    near = f"in the source file of {' or '.join(owner.name for owner in holders)}, and none " if holders else ""
    return Consumption(False, f"nothing consumes the queue: no method {near}on a stack takes from it")


def _methods_near(session: Session, holders: Holders) -> Iterator[tuple[JavaMethod, bool]]:
    """Yield the methods of the holders' source files, each with whether a lambda hands it the queue."""
    outer = {owner.name.partition("$")[0] for owner in holders}
    lambdas = [method for owner in holders if "$$Lambda" in owner.name for method in owner.methods]
    bodies = {member for method in lambdas for member in session.members_named_by(method)}
    for java_class in session.classes():
        if java_class.name.partition("$")[0] in outer and not java_class.is_array:
            for method in java_class.methods:
                yield method, method in lambdas or f"{method.full_name}{method.signature}" in bodies


def _by_stacks(case: Case, queue: JavaObject, holders: Holders, stacks: Stacks) -> Consumption:
    """Return a guess, for a dump that has no code: a consumer is a thread with the queue, other than its producer."""
    session, limit = case.session, "as this dump has no code to show it"
    first = next(items_of(queue) or iter(()), None)
    kind = first.java_class if isinstance(first, JavaObject) else None

    def is_taken(found: JavaObject) -> bool:
        """Return whether it is like the queue's items, and only a frame has it."""
        is_like = found.java_class is kind and not found.java_class.name.startswith("java.")
        return is_like and not session.heap.referrers(found, live=True)

    taking, involved, readers = [], [], set()
    producers = set(filter(None, [session.health.failed_thread()]))
    for thread, frames in stacks.items():
        for frame in frames:
            objects, name = session.objects_in(frame), frame.method.full_name
            if any(found.java_class.name.startswith(f"{queue.java_class.name}$Itr") for found in objects):
                readers.add(thread)
            elif queue in objects and ADDS.search(name):
                producers.add(thread)
            elif (queue in objects and TAKES.search(f"{name}(")) or any(map(is_taken, objects)):
                taking.append(thread)
            elif not is_library(frame) and (frame.method.owner in holders or _holds(session, frame, queue)):
                involved.append(thread)
    if len({*involved, *producers} - readers) > 1:
        taking += involved
    if threads := [thread for thread in dict.fromkeys(taking) if thread not in producers | readers]:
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

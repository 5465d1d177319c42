"""Tells a queue that is consumed too slowly from one that is used as a list, and that nothing consumes."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from ddrshell.analysis.facts.data import Data, sentence, threads_data
from ddrshell.analysis.facts.holders import MAX_OWNER_DEPTH
from ddrshell.analysis.facts.reader import DumpReader
from ddrshell.analysis.facts.threads import Stacks
from ddrshell.analysis.heap.queries import RootPath
from ddrshell.analysis.heap.strength import Strength
from ddrshell.javalib.collections import items_of
from ddrshell.javalib.frames import CLASS_LIBRARY, is_library
from ddrshell.model.classes import JavaClass, JavaMethod
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import Frame, JavaThread

TAKING = r"take\w*|poll\w*|relaxedPoll|drain\w*|pop|removeFirst|removeLast"
TAKES = re.compile(rf"(Queue|Deque)\w*\.(({TAKING})\(|remove\(\))")
ADDS = re.compile(r"(Queue|Deque)\w*\.(add|offer|put|push)")
GIVES_QUEUE = re.compile(r"[:)]L[\w/$]*(Queue|Deque);$")  # a field's type, or a method's result
MAX_HOLDERS = 50  # objects that refer to the queue
Holders = dict[JavaClass, set[str]]  # the names of fields, by the class that declares them
NO_CODE = "as this dump has no code to show it"


class Consumption(NamedTuple):
    is_consumed: bool
    reason: Data
    threads: Sequence[JavaThread] = ()  # the consumers


def consumption(dump: DumpReader, stacks: Stacks, queue: JavaObject, path: RootPath) -> Consumption:
    """Return whether anything takes from the queue, which lies on this path from a root."""
    judge = _by_code if dump.vm.has(Service.CODE) else _by_stacks
    return judge(dump, queue, _holders(dump, queue, path), stacks)


def _holders(dump: DumpReader, queue: JavaObject, path: RootPath) -> Holders:
    """Return the fields that hold the queue, or the nearest collection around it, by the class that has them."""
    steps = [step for step in dump.heap.referrers(queue, live=True)[:MAX_HOLDERS] if step.strength == Strength.STRONG]
    above = list(path.references[:MAX_OWNER_DEPTH])
    above = above[: next((at + 1 for at, step in enumerate(above) if step.target == queue), 0)]
    steps += [step for step in above if not step.holder.class_name.startswith("java.util.")][-1:]
    holders: Holders = {}
    for holder, via, _, _ in steps:
        if holder.class_name.startswith(f"{queue.class_name}$"):
            continue  # an iterator, or another of its own parts
        name = via.removeprefix("static ").removeprefix(".")
        for owner in (holder.mirrored_class or holder.java_class).lineage:
            if any(field.name == name for field in owner.declared_fields):
                holders.setdefault(owner, set()).add(name)
    return holders


class _Code:
    """Which methods take from one queue, judged by the fields and methods that their bytecodes name."""

    def __init__(self, dump: DumpReader, queue: JavaObject, holders: Holders) -> None:
        self._dump, self._queue = dump, queue
        self._named_by = cache(dump.members_named_by)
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
            return self._queue in self._dump.objects_in(frame)
        return not is_library(frame) and self.takes(frame.method, lambda: _holds(self._dump, frame, self._queue))


def _by_code(dump: DumpReader, queue: JavaObject, holders: Holders, stacks: Stacks) -> Consumption:
    code = _Code(dump, queue, holders)
    if threads := [threads[0] for frames, threads in stacks if any(map(code.consumes, frames))]:
        return Consumption(True, sentence("consumed by {}", threads_data(threads)), threads)
    running = {frame.method.class_name for frames, _ in stacks for frame in frames}
    for method, has_queue in _methods_near(dump, holders):
        # The library has such methods whether or not the program calls them.
        if method.class_name.startswith(CLASS_LIBRARY) and method.class_name not in running:
            continue
        if code.takes(method, partial(bool, has_queue)):
            return Consumption(
                True, sentence("{}", f"{method.full_name} takes from the queue, but no thread is running it")
            )
    near = f"in the source file of {' or '.join(owner.name for owner in holders)}, and none " if holders else ""
    return Consumption(False, sentence("{}", f"nothing consumes the queue: no method {near}on a stack takes from it"))


def _methods_near(dump: DumpReader, holders: Holders) -> Iterator[tuple[JavaMethod, bool]]:
    """Yield the methods of the holders' source files, each with whether a lambda hands it the queue."""
    outer = {owner.name.partition("$")[0] for owner in holders}
    lambdas = [method for owner in holders if "$$Lambda" in owner.name for method in owner.methods]
    bodies = {member for method in lambdas for member in dump.members_named_by(method)}
    for java_class in dump.vm.classes.all():
        if java_class.name.partition("$")[0] in outer and not java_class.is_array:
            for method in java_class.methods:
                yield method, method in lambdas or f"{method.full_name}{method.signature}" in bodies


def _by_stacks(dump: DumpReader, queue: JavaObject, holders: Holders, stacks: Stacks) -> Consumption:
    """Return a guess, for a dump that has no code: a consumer is a thread with the queue, other than its producer."""
    first = next(items_of(queue) or iter(()), None)
    kind = first.java_class if isinstance(first, JavaObject) else None

    def is_taken(held: JavaObject) -> bool:
        """Return whether it is like the queue's items, and only a frame has it."""
        is_like = held.java_class is kind and not held.class_name.startswith("java.")
        return is_like and not dump.heap.referrers(held, live=True)

    taking, involved, readers = [], [], set()
    producers = set(filter(None, [dump.health.failed_thread()]))
    for frames, (thread, *_) in stacks:
        for frame in frames:
            objects, name = dump.objects_in(frame), frame.method.full_name
            if any(held.class_name.startswith(f"{queue.class_name}$Itr") for held in objects):
                readers.add(thread)
            elif queue in objects and ADDS.search(name):
                producers.add(thread)
            elif (queue in objects and TAKES.search(f"{name}(")) or any(map(is_taken, objects)):
                taking.append(thread)
            elif not is_library(frame) and (frame.method.owner in holders or _holds(dump, frame, queue)):
                involved.append(thread)
    if len({*involved, *producers} - readers) > 1:
        taking += involved
    if threads := [thread for thread in dict.fromkeys(taking) if thread not in producers | readers]:
        reason = sentence("probably consumed by {}; that is a guess, {}", threads_data(threads), NO_CODE)
        return Consumption(True, reason, threads)
    if any("Blocking" in owner.name or "Transfer" in owner.name for owner in queue.java_class.lineage):
        return Consumption(
            True, sentence("{}", f"a blocking queue is meant to be consumed, but no consumer was seen, {NO_CODE}")
        )
    return Consumption(
        False, sentence("{}", f"no thread is seen to consume the queue; one may do so at times, {NO_CODE}")
    )


def _holds(dump: DumpReader, frame: Frame, queue: JavaObject) -> bool:
    """Return whether the frame has the queue, or an object with the queue in a field."""
    return any(
        held == queue or any(held.expect(field) == queue for field in held.java_class.instance_fields)
        for held in dump.objects_in(frame)
    )

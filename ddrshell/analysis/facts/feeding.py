"""Tells a collection that something still adds to from data that was loaded once, and names the threads that add."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ddrshell.analysis.facts.buildups import Buildup
from ddrshell.analysis.facts.field_uses import MAX_METHODS, MethodUse, use_in
from ddrshell.analysis.facts.holders import HUBS, is_own
from ddrshell.analysis.facts.reader import DumpReader
from ddrshell.analysis.facts.threads import Stacks
from ddrshell.javalib.frames import is_library
from ddrshell.model.classes import JavaMethod
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.model.vm import Vm

MAX_CALLERS = 200  # methods that lead to one that adds
MAX_STACKS = 2000  # that are searched for those methods
TASKS = ("run()V", "call()Ljava/lang/Object;")
INITIALISERS = ("<init>", "<clinit>")
LAMBDA_BODY = re.compile(r"lambda\$(\w+)\$\d+")  # javac names it after the method that it stands in
ENCLOSING = {"new": "<init>", "static": "<clinit>"}
SPARE = re.compile(r"(?i)^_?(free|idle|spare|available|unused)|(pool|freeList)$")  # the field of an object pool


class Feed(NamedTuple):
    """What is known of additions to a buildup. It may be neither open nor settled."""

    reason: str | None = None
    is_open: bool = False  # The program adds to it as it works.
    is_settled: bool = False  # It was filled once, or is a pool of spare objects.
    threads: Sequence[JavaThread] = ()  # that are in code which adds to it
    classes: Sequence[str] = ()  # of that code


def feed_of(dump: DumpReader, stacks: Stacks, buildup: Buildup) -> Feed:
    """Return whether anything still adds to a buildup, or to the collection that each of its elements has."""
    outer = _feed(dump, stacks, buildup)
    if buildup.inner is None or buildup.inner.bound or not buildup.inner.added_at:
        return outer
    inner = _feed(dump, stacks, buildup.inner)
    return inner if inner.is_open and (inner.threads or not outer.is_open) else outer


def _feed(dump: DumpReader, stacks: Stacks, buildup: Buildup) -> Feed:
    """Return what adds to one collection. Without code, only its type and the stacks can tell."""
    if buildup.frozen:
        return Feed(buildup.frozen, is_settled=True)
    if buildup.field and buildup.uses is None and SPARE.search(buildup.field.rpartition(".")[2]):
        return Feed("by its name it is a pool of spare objects", is_settled=True)
    if adders := [use for use in buildup.uses or () if use.adds]:
        return _by_code(dump.vm, stacks, buildup, adders)
    # A class that owns it and is on a stack may only be reading it, so these threads show no more than who has it.
    names = {buildup.element, *buildup.path.classes[:2]}.difference(HUBS)
    threads = [
        thread
        for frames, members in stacks[:MAX_STACKS]
        if any(frame.method.class_name in names and frame.method.name != "main" for frame in frames)
        for thread in members
    ]
    return Feed(threads=threads)


def _by_code(vm: Vm, stacks: Stacks, buildup: Buildup, adders: Sequence[MethodUse]) -> Feed:
    others = [use for use in buildup.uses or () if not use.adds and use.method.name not in INITIALISERS]
    loaders = [use for use in adders if any(map(use.repeats, use.adds))]
    is_prefilled = any(use.method.name in INITIALISERS for use in loaders)
    if any(use.removes for use in others) and (is_prefilled or SPARE.search(str(buildup.field).rpartition(".")[2])):
        return Feed("it is a pool: its objects are taken out and put back", is_settled=True)
    leading = _leading_to(vm, stacks, adders)
    classes = list(dict.fromkeys(use.method.class_name for use in adders))
    feeding = [members for frames, members in stacks[:MAX_STACKS] if any(_feeds(leading, each) for each in frames)]
    if feeding:
        threads = [thread for members in feeding for thread in members]
        return Feed("a thread is in the code that adds to it", True, threads=threads, classes=classes)
    task = next((use.method for use, _ in leading.values() if _is_task(use.method)), None)
    if len(loaders) == len(adders):
        reason = f"it was filled by a loop in {loaders[0].method.full_name}, which no thread is running"
        return Feed(reason, is_settled=task is None, classes=classes)
    if task:
        return Feed("it is added to by tasks, one entry at a time", True, classes=classes)
    if others and not any(use.removes for use in others):
        return Feed("no thread or task is seen to add to it, and other methods only read it", classes=classes)
    return Feed("it is added to one entry at a time", True, classes=classes)


Leading = Mapping[str, tuple[MethodUse, Sequence[int]]]  # by method, its code and the places in it that lead to adding


def _leading_to(vm: Vm, stacks: Stacks, adders: Sequence[MethodUse]) -> Leading:
    """Return the methods that add, and those that call them, however indirectly, from their package or a stack."""
    code: list[MethodUse] = []
    with vm.problems.guard(f"the callers of {adders[0].method.full_name}"):
        code += (use_in(vm, method) for method in islice(_methods_near(vm, stacks, adders[0].method), MAX_METHODS))
    callers: dict[str, list[tuple[MethodUse, int]]] = {}
    for use in code:
        for index, member in use.sites:
            callers.setdefault(member, []).append((use, index))
    leading = {_key(use.method): (use, list(use.adds)) for use in adders}
    reached = [use.method for use in adders]
    for method in islice(reached, MAX_CALLERS):
        if _is_task(method):
            continue
        names = (f"{owner.name}.{method.name}{method.signature}" for owner in method.owner.supertypes())
        calls = [call for name in names for call in callers.get(name, ())]
        if body := LAMBDA_BODY.fullmatch(method.name):
            enclosing = f"{method.class_name}.{ENCLOSING.get(body[1], body[1])}"
            calls += [(use, -1) for use in code if use.method.full_name == enclosing]
        for use, index in calls:
            if _key(use.method) not in leading:
                reached.append(use.method)
            leading.setdefault(_key(use.method), (use, []))[1].append(index)
    return leading


def _methods_near(vm: Vm, stacks: Stacks, method: JavaMethod) -> Iterator[JavaMethod]:
    """Yield the program's methods that are on stacks, and then those of a method's package, its own file first."""
    running = (frame.method for frames, _ in stacks[:MAX_STACKS] for frame in frames if not is_library(frame))
    yield from {_key(each): each for each in running}.values()
    package, outer = method.class_name.rpartition(".")[0], method.class_name.partition("$")[0]
    named = (each for each in vm.classes.all() if each.name.partition("$")[0].rpartition(".")[0] == package)
    classes = [each for each in named if not each.is_array and is_own(each.name)]
    for java_class in sorted(classes, key=lambda each: not each.name.startswith(outer)):
        yield from java_class.methods


def _key(method: JavaMethod) -> str:
    return f"{method.full_name}{method.signature}"


def _is_task(method: JavaMethod) -> bool:
    return f"{method.name}{method.signature}" in TASKS


def _feeds(leading: Leading, frame: Frame) -> bool:
    """Return whether a frame is at a place that leads to adding, or in a loop that will come to one."""
    if frame.bci is None or _key(frame.method) not in leading:
        return False
    use, places = leading[_key(frame.method)]
    return any(place == frame.bci or use.repeats(place, frame.bci) for place in places) or _is_task(frame.method)

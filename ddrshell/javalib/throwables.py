"""A Throwable as `printStackTrace` writes it.

Source: java/lang/Throwable.java and StackTraceElement.java, JDK 8 to 25, and OpenJ9's own Throwable.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice, takewhile
from typing import NamedTuple, TypeVar

from ddrshell.javalib.collections import items_of
from ddrshell.javalib.readable.forms import THROWABLE, readable
from ddrshell.javalib.values import simple_value
from ddrshell.model.classes import NATIVE
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import Unsupported

Member = TypeVar("Member")
MAX_THROWABLES = 200
MAX_FRAMES = 1 << 14
NATIVE_LINE = -2
# Classes that are older than Throwable's own cause, and whose getCause gives a field of theirs.
OWN_CAUSES = {
    "java.lang.reflect.InvocationTargetException": "target",
    "java.lang.reflect.UndeclaredThrowableException": "undeclaredThrowable",
    "java.lang.ExceptionInInitializerError": "exception",
    "java.lang.ClassNotFoundException": "ex",
    "java.security.PrivilegedActionException": "exception",
    "java.rmi.RemoteException": "detail",
    "javax.naming.NamingException": "rootException",
}


class TraceElement(NamedTuple):
    method: str  # with its class
    file: str | None
    line: int | None  # NATIVE_LINE in a native method

    def __str__(self) -> str:
        if self.line == NATIVE_LINE:
            return f"{self.method}(Native Method)"
        line = f":{self.line}" if self.file and (self.line or 0) > 0 else ""
        return f"{self.method}({self.file or 'Unknown Source'}{line})"


class Thrown(NamedTuple):
    throwable: JavaObject
    relation: str  # "", "Caused by" or "Suppressed"
    depth: int  # of suppression
    text: str
    frames: Sequence[TraceElement] | None  # None if the dump does not tell
    shared: int  # how many of the last frames the enclosing one has too
    is_repeat: bool = False


def thrown(vm: Vm, first: JavaObject) -> Iterator[Thrown]:
    """Yield a Throwable, what it suppressed, and its causes, in the order of `printStackTrace`."""
    pending: list[tuple[JavaObject, str, int, Sequence[TraceElement]]] = [(first, "", 0, ())]
    seen: set[JavaObject] = set()
    while pending:
        throwable, relation, depth, enclosing = pending.pop()
        if throwable in seen:
            yield Thrown(throwable, relation, depth, readable(throwable) or "", (), 0, is_repeat=True)
            continue
        if len(seen) == MAX_THROWABLES:
            vm.problems.report(f"only the first {MAX_THROWABLES} causes are shown", first.address)
            return
        seen.add(throwable)
        frames = vm.problems.attempt(f"the stack trace of {throwable.address:#x}", partial(stack_trace, vm, throwable))
        pairs = zip(reversed(frames or ()), reversed(enclosing), strict=False)
        shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        yield Thrown(throwable, relation, depth, readable(throwable) or "", frames, shared)
        cause, suppressed = (throwable.field_of(THROWABLE, name) for name in ("cause", "suppressedExceptions"))
        if cause in (None, throwable):
            owners = (owner for owner in OWN_CAUSES if throwable.java_class.extends(owner))
            cause = next((throwable.field_of(owner, OWN_CAUSES[owner]) for owner in owners), None)
        if isinstance(cause, JavaObject) and cause != throwable:
            pending.append((cause, "Caused by", depth, frames or ()))
        pending += [(one, "Suppressed", depth + 1, frames or ()) for one in _suppressed(vm, suppressed)][::-1]


def _suppressed(vm: Vm, listed: JavaValue) -> list[JavaObject]:
    if not isinstance(listed, JavaObject):
        return []
    if (items := items_of(listed)) is None:
        vm.problems.report(f"the suppressed exceptions in {listed!r} cannot be listed", listed.address)
    first = _at_most(vm, items or (), MAX_THROWABLES, "suppressed exceptions", listed)
    return [one for one in first if isinstance(one, JavaObject)]


def _at_most(vm: Vm, members: Iterable[Member], limit: int, what: str, owner: JavaObject) -> list[Member]:
    """Return at most `limit` members, and report it if there are more."""
    first = list(islice(members, limit + 1))
    if len(first) > limit:
        vm.problems.report(f"only the first {limit:,} {what} are shown", owner.address)
    return first[:limit]


def stack_trace(vm: Vm, throwable: JavaObject) -> list[TraceElement] | None:
    """Return the stack trace, or None if unknown. It is in the VM's own form until the program asks for it."""
    elements = throwable.field_of(THROWABLE, "stackTrace")
    record = throwable.field_of(THROWABLE, "backtrace", "walkback")
    if isinstance(elements, JavaObject) and elements.array_length:
        first = _at_most(vm, elements, MAX_FRAMES, "frames", throwable)
        return [_element(element) for element in first if isinstance(element, JavaObject)]
    if not isinstance(record, JavaObject):
        return []
    try:
        return [
            TraceElement(method.full_name, method.source_file, NATIVE_LINE if method.modifiers & NATIVE else line)
            for method, line in _at_most(vm, vm.backtrace(record), MAX_FRAMES, "frames", throwable)
        ]
    except Unsupported:
        return None


def _element(element: JavaObject) -> TraceElement:
    owner, method, file = (simple_value(element.expect(name)) for name in ("declaringClass", "methodName", "fileName"))
    line = element.integer("lineNumber")
    return TraceElement(f"{owner}.{method}", file if isinstance(file, str) else None, line if line != -1 else None)

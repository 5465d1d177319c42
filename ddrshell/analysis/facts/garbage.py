"""The heap read as a log: the exceptions that nobody has collected, the futures that failed, the threads that ended.

A dead object may refer to memory that has since been reused. That is no damage, and such an object is only counted.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from ddrshell.analysis.facts.data import Data, thread_data
from ddrshell.analysis.facts.reader import DumpReader
from ddrshell.analysis.heap.object_sets import ObjectSet
from ddrshell.javalib.collections.layout import CONCURRENT, seen_as
from ddrshell.javalib.frames import CLASS_LIBRARY
from ddrshell.javalib.readable.forms import THROWABLE, readable
from ddrshell.javalib.strings import string_text
from ddrshell.javalib.thread_objects import THREAD, as_thread, has_ended, thread_name
from ddrshell.javalib.throwables import TraceElement, stack_trace
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.problems import UNREADABLE

Value = TypeVar("Value")

SAMPLE_SIZE = 2000  # objects of one kind that are read
COMMON = 0.05  # of a sample. Such a class is sampled by itself, so that it does not hide the rare ones.
MAX_MESSAGE = 500  # characters
MAX_CHUNKS = 40  # of a backtrace, which at 32 frames each is more than a VM records by default
FUTURE_TASK = f"{CONCURRENT}FutureTask"
FAILED = "state==3"  # FutureTask.EXCEPTIONAL, from JDK 7 on
# The VM makes these as it starts, to throw them when it cannot or need not make one.
PREALLOCATED = re.compile(
    r"java\.lang\.((OutOfMemory|StackOverflow|VirtualMachine|Internal)Error"
    r"|(NullPointer|Arithmetic|ArrayIndexOutOfBounds|ArrayStore|ClassCast)Exception)"
)
UNCAUGHT = 'Exception in thread "'  # ThreadGroup.uncaughtException prints this, the name, and then the stack trace.
NEARBY = 64 << 10  # bytes that a thread may allocate between an exception and that text


class Failure(NamedTuple):
    """One exception."""

    throwable: JavaObject
    message: Data | None
    frames: Sequence[TraceElement] | None  # None if the dump does not tell

    @property
    def text(self) -> Data:
        """Return its class and its message."""
        name = self.throwable.class_name
        return Data(f"{name}: {self.message.text}" if self.message else name, name)

    @property
    def own_frames(self) -> list[TraceElement]:
        """Return the frames that are not the class library's, innermost first."""
        return [frame for frame in self.frames or () if not frame.method.startswith(CLASS_LIBRARY)]

    @property
    def own_classes(self) -> list[str]:
        return list(dict.fromkeys(frame.method.rpartition(".")[0] for frame in self.own_frames))


class ExceptionGroup(NamedTuple):
    """Exceptions of one class that were made at one stack."""

    example: Failure
    objects: int
    live: int
    messages: Mapping[Data, int]  # the commonest first
    futures: int  # of them, that a future failed with
    is_preallocated: bool


class Exceptions(NamedTuple):
    groups: Sequence[ExceptionGroup]  # the largest first
    sampled: Mapping[str, int]  # by class, how many there are where only SAMPLE_SIZE were read
    overwritten: int  # dead ones that can no longer be read


class FailedFuture(NamedTuple):
    future: JavaObject  # for a CompletableFuture, its result
    throwable: JavaObject


class EndedThread(NamedTuple):
    """A platform thread that has ended, and whose Thread object is still there."""

    thread: JavaObject
    name: Data  # as a key of `uncaught`
    java_id: int

    @property
    def quoted(self) -> Data:
        return thread_data(self.as_thread)

    @property
    def as_thread(self) -> JavaThread:
        """Return it in the form in which a finding lists its threads."""
        return JavaThread(self.name.text, 0, self.thread.address, self.java_id, None, "TERMINATED", None)


def exceptions(dump: DumpReader, futures: Iterable[FailedFuture]) -> Exceptions:
    """Return the Throwables in the heap, garbage included, by class and stack."""
    read, sampled = _throwables(dump)
    live, failed = {each for some in read for each in dump.heap.select(some)}, {each.throwable for each in futures}
    reader, alike, overwritten = FailureReader(dump), dict[Hashable, list[Failure]](), 0
    for throwable in (each for some in read for each in some):
        if throwable in live:
            failure = dump.problems.attempt(f"the exception at {throwable.address:#x}", reader.reading(throwable))
        else:
            failure = leniently(dump, reader.reading(throwable))
            overwritten += failure is None
        if failure:
            stack = None if failure.frames is None else tuple(failure.frames)
            alike.setdefault((throwable.java_class, stack, _is_preallocated(failure)), []).append(failure)
    groups = [
        ExceptionGroup(
            failures[0],
            len(failures),
            sum(each.throwable in live for each in failures),
            dict(Counter(each.message for each in failures if each.message).most_common()),
            sum(each.throwable in failed for each in failures),
            _is_preallocated(failures[0]),
        )
        for failures in alike.values()
    ]
    return Exceptions(sorted(groups, key=lambda group: -group.objects), sampled, overwritten)


def failed_futures(dump: DumpReader) -> list[FailedFuture]:
    """Return a sample of the FutureTasks and CompletableFutures that ended with an exception, garbage included."""
    tasks = instances_where(dump, FUTURE_TASK, "outcome", FAILED)
    results = instances_where(dump, f"{CONCURRENT}CompletableFuture$AltResult", "ex", "ex!=null")
    futures = (leniently(dump, partial(failed_future, each)) for each in [*tasks, *results])
    return list(filter(None, futures))


def failed_future(future: JavaObject) -> FailedFuture | None:
    """Return a FutureTask or the result of a CompletableFuture with its exception; None if it has none."""
    is_task = future.java_class.extends(FUTURE_TASK)
    throwable = seen_as(future, FUTURE_TASK).reference("outcome") if is_task else future.reference("ex")
    return FailedFuture(future, throwable) if throwable and throwable.java_class.extends(THROWABLE) else None


def ended_threads(dump: DumpReader) -> list[EndedThread]:
    """Return a sample of the ended threads that the program still refers to, and one of the others."""
    classes = dump.vm.classes.named(THREAD)
    samples = (dump.heap.instances(classes, live=live).sample(SAMPLE_SIZE) for live in (True, False) if classes)
    threads = dict.fromkeys(thread for sample in samples for thread in sample)
    return list(filter(None, (ended_thread(dump, thread) for thread in threads)))


def ended_thread(dump: DumpReader, thread: JavaObject) -> EndedThread | None:
    """Return an object as an ended thread, or None if it is anything else."""

    def read() -> EndedThread | None:
        if not (thread.java_class.extends(THREAD) and has_ended(thread)):
            return None
        this = as_thread(thread)
        return EndedThread(thread, Data(thread_name(this)), this.integer("tid"))

    return leniently(dump, read)


def uncaught(dump: DumpReader) -> dict[Data, Failure | None]:
    """Return the exception that each thread died of, by its name, while the default handler's text is uncollected.

    The thread made that text just after the exception, so it is the nearest one below whose stack was printed.
    """
    texts = dump.heap.strings(f"{UNCAUGHT}*").matches.sample(SAMPLE_SIZE)
    throwables = [each for some in _throwables(dump)[0] for each in some] if len(texts) else []
    reader, deaths = FailureReader(dump), dict[Data, Failure | None]()
    for text in texts:
        words = leniently(dump, partial(string_text, text)) or ""
        if not (words.startswith(UNCAUGHT) and words.endswith('" ')):
            continue
        near = sorted((each for each in throwables if 0 < text.address - each.address < NEARBY), key=_descending)
        failures = (leniently(dump, reader.reading(each)) for each in near)
        name = Data(words[len(UNCAUGHT) : -2])
        deaths[name] = deaths.get(name) or next((each for each in failures if each and _ends_thread(each)), None)
    return deaths


def instances_where(dump: DumpReader, name: str, field: str, *conditions: str) -> Sequence[JavaObject]:
    """Return a sample of a class's objects that meet conditions. There are none if the class lacks the field."""
    dump.vm.require(Service.FIELDS)
    classes = [each for each in dump.vm.classes.named(name) if each.instance_field(field)]
    return dump.heap.instances(classes, where=conditions).sample(SAMPLE_SIZE) if classes else ()


def leniently(dump: DumpReader, read: Callable[[], Value]) -> Value | None:
    """Return what is read of an object that may be dead, or None if any of it makes no sense."""
    with dump.problems.held_back():
        try:
            return read()
        except UNREADABLE:
            return None


class FailureReader:
    """Reads exceptions. Thousands may have one stack, which is decoded once."""

    def __init__(self, dump: DumpReader) -> None:
        self._vm, self._stacks = dump.vm, dict[Hashable, Sequence[TraceElement] | None]()

    def reading(self, throwable: JavaObject) -> Callable[[], Failure]:
        """Return a function that reads it, and that raises Damaged if it cannot."""

        def read() -> Failure:
            message = (readable(throwable, MAX_MESSAGE) or "").removeprefix(throwable.class_name).removeprefix(": ")
            key = _recorded(throwable)
            if key not in self._stacks:
                self._stacks[key] = stack_trace(self._vm, throwable)
            return Failure(throwable, Data(message) if message else None, self._stacks[key])

        return read


def _recorded(throwable: JavaObject) -> Hashable:
    """Return the bytes of the VM's own record of its stack; or the object, if the stack is in another form."""
    elements, record = (throwable.field_of(THROWABLE, *names) for names in (["stackTrace"], ["backtrace", "walkback"]))
    if not isinstance(record, JavaObject) or (isinstance(elements, JavaObject) and elements.array_length):
        return throwable
    arrays, contents = [record], []
    for array in arrays:
        if not array.java_class.is_array or array.array_length > SAMPLE_SIZE or len(arrays) > 8 * MAX_CHUNKS:
            return throwable
        first = array[0] if array.array_length else None
        if isinstance(first, JavaObject) and first.java_class.is_array:
            arrays += (part for part in array if isinstance(part, JavaObject) and part.java_class.is_array)
        else:
            contents.append(array.element_bytes())
    return tuple(contents)


def _throwables(dump: DumpReader) -> tuple[list[ObjectSet], dict[str, int]]:
    """Return the Throwables to read; and how many there are of each kind that is only sampled."""
    dump.vm.require(Service.FIELDS)
    heap, classes = dump.heap, dump.vm.classes
    if not classes.named(THROWABLE):
        return [], {}
    every = heap.instances(classes.named(THROWABLE))
    if len(every) <= SAMPLE_SIZE:
        return [every], {}
    counts = Counter[JavaClass](each.java_class for each in every.sample(SAMPLE_SIZE))
    common = [each for each, count in counts.items() if count >= COMMON * SAMPLE_SIZE]
    rare = [each for each in classes.all() if each not in common and not each.is_array and each.extends(THROWABLE)]
    sets = [(each.name, heap.instances(each, exact=True)) for each in common]
    if rare:
        sets.append(("the other classes", heap.instances(rare, exact=True)))
    sampled = {name: len(some) for name, some in sets if len(some) > SAMPLE_SIZE}
    return [some.sample(SAMPLE_SIZE) for _, some in sets], sampled


def _is_preallocated(failure: Failure) -> bool:
    is_blank = failure.message is None if failure.frames is None else not failure.frames
    return is_blank and bool(PREALLOCATED.fullmatch(failure.throwable.class_name))


def _ends_thread(failure: Failure) -> bool:
    """Return whether its stack was printed, and starts where a thread does."""
    elements = failure.throwable.field_of(THROWABLE, "stackTrace")
    was_printed = isinstance(elements, JavaObject) and elements.array_length > 0
    return was_printed and any(frame.method.endswith((".run", ".main")) for frame in (failure.frames or ())[-1:])


def _descending(throwable: JavaObject) -> int:
    return -throwable.address

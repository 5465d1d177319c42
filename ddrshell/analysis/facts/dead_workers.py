"""The threads and periodic tasks that have ended, together with what still depends on them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from ddrshell.analysis.facts.consumers import TAKES, consumption
from ddrshell.analysis.facts.data import Data
from ddrshell.analysis.facts.garbage import (
    FAILED,
    EndedThread,
    FailedFuture,
    Failure,
    FailureReader,
    ended_thread,
    failed_future,
    instances_where,
    leniently,
)
from ddrshell.analysis.facts.reader import DumpReader
from ddrshell.analysis.facts.threads import Stacks
from ddrshell.analysis.facts.waits import FullQueue
from ddrshell.javalib.blocking import blocking
from ddrshell.javalib.collections import is_collection, is_queue, items_of, stated_size
from ddrshell.javalib.collections.layout import CONCURRENT
from ddrshell.javalib.executors import task_layers
from ddrshell.javalib.frames import CLASS_LIBRARY, is_library
from ddrshell.javalib.thread_objects import THREAD, has_ended
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import Frame, JavaThread

PERIODIC_TASK = f"{CONCURRENT}ScheduledThreadPoolExecutor$ScheduledFutureTask"
OWN_FRAMES = 4  # of a waiting thread, in which the owner of a worker is looked for
MAX_NEAR = 200  # objects that are looked at around a frame or a thread
MAX_MEMBERS = 64  # of a list of workers
MAX_EXAMINED = 200  # stacks of waiting threads, or ended threads
BACKLOG = 500  # items. Fewer may be what a worker left when it was told to stop.
ANSWERS = ("future", "latch")  # the waits by which a thread gets a worker's answer
STOPPED = re.compile(r"(?i)_?(is)?(closed|stopped|shutdown|terminated|disposed|destroyed)")  # a field's name
RUNS = re.compile(r"(?i)_?(is)?(running|started|active|open)")
ON_PURPOSE = re.compile(r"Cancel|Interrupt|Stop|Abort|Done|Finished|Complete[dE]")  # in the class of an exception


class Orphaned(NamedTuple):
    """Work that was left to threads that have all ended."""

    workers: Sequence[EndedThread]
    owner: JavaObject | None  # the object that has both the workers and the work
    waiting: Sequence[JavaThread] = ()
    queue: JavaObject | None = None
    queued: int | None = None


class DeadTask(NamedTuple):
    """A task that was to go on, but threw: a periodic one, a Timer's, one that consumed a queue, or a loop."""

    future: JavaObject  # or the Timer's thread; for a loop, the exception
    failure: Failure
    period: float | None = None  # in seconds
    is_needed: bool = True  # The program still has the future or the task's object, or keeps an executor for it alone.
    queue: JavaObject | None = None  # that it consumed
    loop: str | None = None  # the method whose loop it left
    worker: EndedThread | None = None  # that ran that loop


def awaited_workers(dump: DumpReader, stacks: Stacks, full: Sequence[FullQueue]) -> list[Orphaned]:
    """Return the ended workers that threads wait for. It starts from their frames, and takes no walk of the heap."""
    dump.vm.require(Service.FIELDS)
    orphaned, frames_of = list[Orphaned](), {thread: frames for frames, threads in stacks for thread in threads}
    for threads, _, _, queue, takers in full:
        if queue and not takers:
            owners = (each for each in _at_hand(dump, frames_of[threads[0]]) if queue in _fields(each))
            orphaned += islice(_without_workers(dump, owners, threads, queue), 1)
    waiting: dict[tuple[JavaObject, bool], list[JavaThread]] = {}
    waits = ((blocking(threads[0], frames), frames, threads) for frames, threads in stacks)
    endless = (each for each in waits if each[0].kind in ANSWERS and not each[0].timed)
    for wait, frames, threads in islice(endless, MAX_EXAMINED):
        for inner in islice((frame for frame in frames if not is_library(frame)), 1):
            for held in _at_hand(dump, frames):
                if _is_own(held.java_class) and _is_at_work_in(dump, inner, held):
                    waiting.setdefault((held, wait.kind == "future"), []).extend(threads)
    for (owner, is_future), threads in waiting.items():
        if _is_served(dump, stacks, owner, threads):
            continue
        # A worker may have died on the last request. Any other wait is for it only if requests are left.
        workers = (each for each in _fields(owner) if each.java_class.extends(THREAD))
        fields = (each for holder in (owner, *workers) for each in _fields(holder))
        queues = (each for each in fields if each.class_name.startswith(CONCURRENT) and is_queue(each.java_class))
        for queue in islice((each for each in queues if is_future or next(items_of(each) or iter(()), None)), 1):
            orphaned += _without_workers(dump, [owner], threads, queue)
    return orphaned


def unconsumed_queues(dump: DumpReader, stacks: Stacks, ended: Sequence[EndedThread]) -> list[Orphaned]:
    """Return the long queues that lie beside ended workers, and that no living thread takes from."""
    orphaned: dict[JavaObject, Orphaned] = {}
    for thread in dump.heap.select(each.thread for each in ended)[:MAX_EXAMINED]:
        for owner in _owners(dump, thread):
            for queue in _fields(owner):
                if queue in orphaned or not is_queue(queue.java_class) or (stated_size(queue) or 0) < BACKLOG:
                    continue
                for each in _without_workers(dump, [owner], (), queue):
                    path = dump.heap.root_path(queue)
                    use = path and consumption(dump, stacks, queue, path)
                    if use and use.is_consumed and not use.threads and not has_stopped(owner):
                        orphaned[queue] = each
    return list(orphaned.values())


def is_unattended(dump: DumpReader, stacks: Stacks, full: FullQueue) -> bool:
    """Return whether no thread consumes a full queue. One that merely has it at hand may be a producer."""
    if full.queue is None or not full.takers:
        return full.queue is not None
    path = dump.heap.root_path(full.queue) if dump.vm.has(Service.CODE) else None
    return path is not None and not consumption(dump, stacks, full.queue, path).threads


def lost_workers(
    dump: DumpReader, full: FullQueue, ended: Sequence[EndedThread], deaths: Callable[[], Mapping[Data, Failure | None]]
) -> Orphaned | None:
    """Return the ended threads of a full queue's owner; or else those that had the queue and died of an exception."""
    if (queue := full.queue) is None:
        return None
    holders = (step.holder for step in dump.heap.referrers(queue, live=True)[:MAX_MEMBERS])
    owners = [holder for holder in holders if _is_own(holder.java_class)]
    if owned := next(_without_workers(dump, owners, full.threads, queue), None):
        return owned

    def had_queue(worker: EndedThread) -> bool:
        failure = deaths()[worker.name]
        if failure and dump.vm.has(Service.CODE) and _took_from(dump, failure, queue):
            return True
        was_producer = failure and full.frame.method.full_name in (frame.method for frame in failure.own_frames)
        return not was_producer and queue in _near([worker.thread], _through_task)

    died = islice((each for each in ended if each.name in deaths()), MAX_EXAMINED)
    workers = [each for each in died if leniently(dump, partial(had_queue, each))]
    return Orphaned(workers, next(iter(owners), None), full.threads, queue, stated_size(queue)) if workers else None


def dead_consumers(
    dump: DumpReader, queues: Iterable[JavaObject], failed: Sequence[FailedFuture]
) -> Iterator[DeadTask]:
    """Yield for each queue that nothing consumes a task that took from it, and whose exception a future swallowed."""
    reader, seen = FailureReader(dump), set[object]()
    failed = [each for each in failed if not ON_PURPOSE.search(each.throwable.class_name)]
    for queue in queues if dump.vm.has(Service.CODE) else ():
        for future, throwable in failed[:MAX_EXAMINED]:
            failure = leniently(dump, reader.reading(throwable))
            if failure and leniently(dump, partial(_took_from, dump, failure, queue)):
                if future not in seen:  # Many queues may be in the field that it names.
                    yield DeadTask(future, failure, queue=queue)
                seen.add(future)
                break


def dead_timers(
    dump: DumpReader, ended: Sequence[EndedThread], deaths: Callable[[], Mapping[Data, Failure | None]]
) -> Iterator[DeadTask]:
    """Yield the exceptions that killed the threads of Timers which the program still has."""
    for each in ended:
        is_kept = each.thread.class_name == "java.util.TimerThread" and len(dump.heap.select([each.thread]))
        if is_kept and (failure := deaths().get(each.name)):
            yield DeadTask(each.thread, failure)


def dead_tasks(dump: DumpReader) -> list[DeadTask]:
    """Return the periodic tasks that an exception ended, garbage included, unless they were scheduled again."""
    failed = instances_where(dump, PERIODIC_TASK, "outcome", "period!=0", FAILED)
    scheduled = instances_where(dump, PERIODIC_TASK, "outcome", "period!=0", "state==0") if failed else ()
    reader, others = FailureReader(dump), list(dump.heap.select(scheduled)) if scheduled else []

    def read(future: JavaObject) -> DeadTask | None:
        outcome, pool = failed_future(future), future.required("this$0")
        is_running = pool.required("ctl").integer("value") < 0
        if outcome is None or not is_running or ON_PURPOSE.search(outcome.throwable.class_name):
            return None
        failure = reader.reading(outcome.throwable)()
        if not dump.heap.select([pool]) or any(_replaces(other, future, failure) for other in others):
            return None
        outermost = [each for name in failure.own_classes[-1:] for each in dump.vm.classes.named(name)]
        is_needed = (
            len(dump.heap.select([future])) > 0
            or not any(other.reference("this$0") == pool for other in others)
            or bool(outermost and len(dump.heap.instances(outermost, live=True)))
        )
        return DeadTask(future, failure, abs(future.integer("period")) / 1e9, is_needed)

    tasks = filter(None, (leniently(dump, partial(read, each)) for each in failed[:MAX_EXAMINED]))
    return list({(task.failure.text.stand_in, *task.failure.own_frames): task for task in tasks}.values())


def classes_above(dump: DumpReader, target: JavaObject) -> set[str]:
    """Return the classes of the objects and static fields through which a root keeps an object."""
    path = dump.heap.root_path(target)
    holders = [step.holder for step in path.references[:MAX_NEAR]] if path else []
    return {(holder.mirrored_class or holder.java_class).name for holder in [*holders, target]}


def _without_workers(
    dump: DumpReader, owners: Iterable[JavaObject], waiting: Sequence[JavaThread], queue: JavaObject
) -> Iterator[Orphaned]:
    """Yield the owners that have threads, all of which have ended, and no executor that might do the work instead."""
    for owner in owners:
        parts = _near([owner], _through_members)
        threads = [each for each in parts if each.java_class.extends(THREAD)]
        workers = list(filter(None, (ended_thread(dump, thread) for thread in threads)))
        if workers and all(map(has_ended, threads)) and not any("Executor" in each.class_name for each in parts):
            yield Orphaned(workers, owner, waiting, queue, stated_size(queue))


def _is_served(dump: DumpReader, stacks: Stacks, owner: JavaObject, waiting: Sequence[JavaThread]) -> bool:
    """Return whether a thread is in a method of the owner's that takes from a queue, though the owner lacks it."""
    others = (frames for frames, threads in stacks if threads[0] not in waiting) if dump.vm.has(Service.CODE) else ()
    for frame in (frame for frames in islice(others, MAX_EXAMINED) for frame in frames):
        is_inside = owner.java_class.extends(frame.method.class_name) and owner in _objects_in(dump, frame)
        if is_inside and any(map(TAKES.search, leniently(dump, partial(dump.members_named_by, frame.method)) or ())):
            return True
    return False


def _is_at_work_in(dump: DumpReader, frame: Frame, held: JavaObject) -> bool:
    """Return whether a frame's method is the object's own, or calls one of the object's."""
    if held.java_class.extends(frame.method.class_name):
        return True
    members = leniently(dump, partial(dump.members_named_by, frame.method)) if dump.vm.has(Service.CODE) else None
    return any(member.startswith(f"{held.class_name}.") and "Future" in member for member in members or ())


def _at_hand(dump: DumpReader, frames: Sequence[Frame]) -> list[JavaObject]:
    """Return the program's objects in and near a thread's innermost frames. A compiled frame may have lost `this`."""
    start = next((at for at, frame in enumerate(frames) if not is_library(frame)), len(frames))
    held = [each for frame in frames[start : start + OWN_FRAMES] for each in _objects_in(dump, frame)]
    return _near(held, lambda each: _fields(each) if _is_own(each.java_class) else ())


def _objects_in(dump: DumpReader, frame: Frame) -> list[JavaObject]:
    """Return a frame's objects. Whoever lists its slots reports those that cannot be read."""
    return leniently(dump, lambda: [each for each in dump.objects_in(frame) if each.java_class]) or []


def _owners(dump: DumpReader, thread: JavaObject) -> Iterator[JavaObject]:
    """Yield the program's objects that have a thread in a field or in a list, and the thread if it is one of those."""

    def holders(held: JavaObject) -> Iterable[JavaObject]:
        is_passed = held == thread or held.java_class.is_array or is_collection(held.java_class)
        return [step.holder for step in dump.heap.referrers(held, live=True)[:MAX_MEMBERS]] if is_passed else ()

    return (each for each in _near([thread], holders) if _is_own(each.java_class))


def _near(start: Iterable[JavaObject], following: Callable[[JavaObject], Iterable[JavaObject]]) -> list[JavaObject]:
    """Return these objects and the nearest of those that they lead to."""
    reached = list(dict.fromkeys(start))
    seen = set(reached)
    for each in islice(reached, MAX_NEAR):
        new = [other for other in dict.fromkeys(following(each)) if other not in seen]
        seen.update(new)
        reached += new
    return reached[:MAX_NEAR]


def _through_members(part: JavaObject) -> Iterable[JavaObject]:
    """Return the fields of one of the program's objects: as they are, or for a short list of threads, the members."""
    if part.java_class.extends(THREAD) or not _is_own(part.java_class):
        return ()
    reached = []
    for field in _fields(part):
        if field.java_class.extends(THREAD) or "Executor" in field.class_name:
            reached.append(field)
        elif field.class_name.startswith(f"{part.class_name}$") and "$$Lambda" not in field.class_name:
            reached.append(field)  # An inner class may wrap the thread.
        elif not is_queue(field.java_class) and 0 < (stated_size(field) or 0) <= MAX_MEMBERS:
            members = (each for each in items_of(field) or () if isinstance(each, JavaObject))
            reached += (each for each in members if each.java_class.extends(THREAD))
    return reached


def _through_task(part: JavaObject) -> Iterable[JavaObject]:
    is_passed = _is_own(part.java_class) or part.class_name in (THREAD, f"{THREAD}$FieldHolder")
    return _fields(part) if is_passed else ()


def _fields(owner: JavaObject) -> list[JavaObject]:
    values = (owner.expect(field) for field in owner.java_class.instance_fields if field.is_reference)
    return [value for value in values if isinstance(value, JavaObject)]


def _is_own(java_class: JavaClass) -> bool:
    return not java_class.is_array and not java_class.name.startswith(CLASS_LIBRARY)


def has_stopped(owner: JavaObject) -> bool:
    """Return whether a flag of its says that it was told to stop."""
    flags = (field for field in owner.java_class.instance_fields if field.signature == "Z")
    return any((STOPPED if owner.expect(flag) else RUNS).fullmatch(flag.name) for flag in flags)


def _took_from(dump: DumpReader, failure: Failure, queue: JavaObject) -> bool:
    """Return whether one of the program's methods on an exception's stack names the queue's field, and takes."""
    fields = tuple(
        f"{owner.name}.{step.via.removeprefix('static ').lstrip('.')}:"
        for step in dump.heap.referrers(queue, live=True)[:MAX_MEMBERS]
        for owner in (step.holder.mirrored_class or step.holder.java_class).lineage
    )
    for frame in failure.own_frames[-OWN_FRAMES:]:
        owner, _, name = frame.method.rpartition(".")
        methods = (method for each in dump.vm.classes.named(owner) for method in each.methods if method.name == name)
        for members in map(dump.members_named_by, methods):
            if any(member.startswith(fields) for member in members) and any(map(TAKES.search, members)):
                return True
    return False


def _replaces(other: JavaObject, future: JavaObject, failure: Failure) -> bool:
    """Return whether a task was scheduled later with the same period, and runs the class in which this one failed."""
    if other.integer("period") != future.integer("period"):
        return False
    *_, task = task_layers(other)
    names = {task.class_name.partition("$$Lambda")[0], *(each.class_name for each in _fields(task))}
    is_later = other.integer("sequenceNumber") > future.integer("sequenceNumber")
    return is_later and (failure.frames is None or not names.isdisjoint(failure.own_classes[-1:]))

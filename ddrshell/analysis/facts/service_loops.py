"""The loops that were to serve for ever and that no thread runs any more, though nothing has kept their threads."""

import re
import string
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

from ddrshell.analysis.code_paths import code_of, member_of
from ddrshell.analysis.facts.consumers import TAKES, consumption
from ddrshell.analysis.facts.data import Data
from ddrshell.analysis.facts.dead_workers import BACKLOG, MAX_EXAMINED, MAX_MEMBERS, DeadTask, Orphaned, has_stopped
from ddrshell.analysis.facts.garbage import SAMPLE_SIZE, EndedThread, ExceptionGroup, Failure, leniently
from ddrshell.analysis.facts.loop_code import MINDS_INTERRUPT, CodeLoop, loops_around
from ddrshell.analysis.facts.reader import DumpReader
from ddrshell.analysis.facts.threads import Stacks
from ddrshell.analysis.frame_objects import references
from ddrshell.javalib.collections import items_of, stated_size
from ddrshell.javalib.frames import CLASS_LIBRARY
from ddrshell.javalib.thread_objects import THREAD
from ddrshell.javalib.throwables import TraceElement
from ddrshell.model.classes import STATIC, JavaClass, JavaMethod
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import Frame

QUEUES = ("java.util.AbstractQueue", "java.util.concurrent.ConcurrentLinkedDeque", "java.util.ArrayDeque")
OUTER_FRAMES = 3  # of the program's in an exception's stack, one of which has the thread's loop
TASK_STEPS = 3  # fields, from a thread through a wrapper and a lambda to the owner
WAITS = re.compile(
    r"(Queue|Deque)\.(take|poll\w*\(J)|Selector\.select|Socket\w*\.(accept|receive)|WatchService\.take"
    r"|(Thread|TimeUnit)\.sleep|Object\.wait|Condition\.await|LockSupport\.park"
)
COUNTS_TURNS = re.compile(r"if_icmp(ge|gt|lt|le)")
# The exceptions by which a loop is told to stop
STOPS = re.compile(r"Cancel|Interrupt|Stop|Abort|Done|Finished|Shutdown|Close|SocketException|ThreadDeath")
IS_RUNNING = re.compile(r"(?i)_?(is)?(running|active|alive)")


def broken_loops(
    dump: DumpReader,
    stacks: Stacks,
    groups: Sequence[ExceptionGroup],
    ended: Sequence[EndedThread],
    deaths: Callable[[], Mapping[Data, Failure | None]],
) -> Iterator[DeadTask]:
    """Yield the exceptions that left a loop which waits for work, if no thread has taken that loop up again."""
    running, seen = {frame.method.full_name for frames, _ in stacks for frame in frames}, set[str]()
    for group in groups[:MAX_EXAMINED]:
        failure = group.example
        for element in failure.own_frames[-OUTER_FRAMES:] if not STOPS.search(failure.throwable.class_name) else ():
            loop = None if element.method in running | seen else _loop_at(dump, element)
            if loop is None:
                continue
            method = loop.frame.method
            owners = list(dump.heap.instances(method.owner, live=True)[:2])
            names = (name for name, death in deaths().items() if death and death.frames == failure.frames)
            name = next(names, None)
            is_wanted = bool(method.modifiers & STATIC) or (len(owners) == 1 and not has_stopped(owners[0]))
            if is_wanted and (name or group.futures or any(map(_says_it_runs, owners))):
                seen.add(element.method)
                worker = next((each for each in ended if each.name == name), None)
                yield DeadTask(failure.throwable, failure, loop=element.method, worker=worker)


def forsaken_queues(dump: DumpReader, stacks: Stacks, ended: Sequence[EndedThread]) -> Iterator[Orphaned]:
    """Yield the long queues that a loop was written to serve, and that no thread consumes."""
    classes = [each for name in QUEUES for each in dump.vm.classes.named(name)]
    for queue in dump.heap.instances(classes, live=True).sample(SAMPLE_SIZE) if classes else ():
        size = leniently(dump, partial(stated_size, queue))
        if size is None and "ConcurrentLinked" in queue.class_name:
            size = leniently(dump, partial(_length_up_to_backlog, queue))
        if (size or 0) >= BACKLOG and (orphaned := leniently(dump, partial(_forsaken, dump, stacks, ended, queue))):
            yield orphaned


def _length_up_to_backlog(queue: JavaObject) -> int:
    return sum(1 for _ in islice(items_of(queue) or (), BACKLOG))


def _forsaken(dump: DumpReader, stacks: Stacks, ended: Sequence[EndedThread], queue: JavaObject) -> Orphaned | None:
    for holder, via, _, _ in dump.heap.referrers(queue, live=True)[:MAX_MEMBERS]:
        owner = holder.mirrored_class or holder.java_class
        if owner.is_array or owner.name.startswith(CLASS_LIBRARY) or has_stopped(holder):
            continue
        nest = [each for each in dump.vm.classes.all() if f"{each.name}$".startswith(f"{owner.name}$")]
        field = f".{via.removeprefix('static ').lstrip('.')}:"
        methods = [method for each in nest if not each.is_array for method in each.methods]
        path = dump.heap.root_path(queue)
        if not (path and any(_serves(dump, method, field) for method in methods)):
            continue
        # A thread that has ended keeps no task, so only its class or its name ties it to the code that made it.
        workers = [each for each in ended if each.thread.java_class in nest]
        workers = workers or _named_in(dump, methods, ended) or _given_task(nest, ended)
        if workers and not consumption(dump, stacks, queue, path).threads:
            return Orphaned(workers, None if holder.mirrored_class else holder, (), queue, stated_size(queue))
    return None


def _serves(dump: DumpReader, method: JavaMethod, field: str) -> bool:
    """Return whether a method has a loop that takes from the queue in a field, and that goes on when that is empty."""
    for take in (each for each in code_of(dump.vm, method) if TAKES.search(member_of(each))):
        for loop in loops_around(dump.vm, Frame(method, "unknown", take.bci)):
            if any(field in member_of(each) for each in loop.body) and any(map(loop.makes, (WAITS, MINDS_INTERRUPT))):
                return True
    return False


def _named_in(dump: DumpReader, methods: Sequence[JavaMethod], ended: Sequence[EndedThread]) -> list[EndedThread]:
    constants = (each.constant for method in methods for each in code_of(dump.vm, method))
    names = {str(each.value).rstrip(string.digits) for each in constants if each and each.kind == "String"}
    return [each for each in ended if each.name.text.rstrip(string.digits) in names]


def _given_task(nest: Sequence[JavaClass], ended: Sequence[EndedThread]) -> list[EndedThread]:
    """Return the threads whose task is of these classes, or has one of their objects. From JDK 19 on they keep it."""

    def has_task(thread: JavaObject) -> bool:
        holder = thread.field_of(THREAD, "holder")
        reached = [holder] if isinstance(holder, JavaObject) else []
        for _ in range(TASK_STEPS):
            reached = [value for each in reached for name, value in references(each) if name != "group"]
            if any(each.java_class in nest for each in reached):
                return True
            reached = [each for each in reached if not each.class_name.startswith(CLASS_LIBRARY)]
        return False

    return [each for each in ended[:MAX_EXAMINED] if has_task(each.thread)]


def _loop_at(dump: DumpReader, element: TraceElement) -> CodeLoop | None:
    """Return the loop around a line, if it waits for work and has no end of its own."""
    owner, _, name = element.method.rpartition(".")
    for method in (method for each in dump.vm.classes.named(owner) for method in each.methods if method.name == name):
        places = [each.bci for each in code_of(dump.vm, method) if method.line_at(each.bci) == element.line]
        for bci in places[len(places) // 2 :][:1]:
            for loop in loops_around(dump.vm, Frame(method, "unknown", bci)):
                first_test = next((each.name for each in loop.body if each.name.startswith("if")), "")
                is_finite = COUNTS_TURNS.fullmatch(first_test) or any("hasNext" in call for call in loop.calls[:1])
                if loop.makes(WAITS) and not (is_finite or loop.ends_after(element.line)):
                    return loop
    return None


def _says_it_runs(owner: JavaObject) -> bool:
    flags = (field for field in owner.java_class.instance_fields if field.signature == "Z")
    return any(IS_RUNNING.fullmatch(flag.name) and owner.expect(flag) for flag in flags)

"""What shows in one dump that a thread will not get on: the objects in its frames, and the code of its loops."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice, pairwise
from typing import Literal, NamedTuple

from ddrshell.analysis.code_paths import code_of, member_of
from ddrshell.analysis.facts.data import Data, sentence
from ddrshell.analysis.facts.descriptors import REFUSED
from ddrshell.analysis.facts.garbage import ExceptionGroup
from ddrshell.analysis.facts.loop_code import MINDS_INTERRUPT, POLLS, SWAPS, TRIES, YIELDS, CodeLoop, loops_around
from ddrshell.analysis.facts.progress import Stacks
from ddrshell.analysis.frame_objects import objects_in, references
from ddrshell.arch.cpu import Registers
from ddrshell.javalib.collections import is_queue, items_of
from ddrshell.javalib.collections.rings import ring_along
from ddrshell.javalib.frames import CLASS_LIBRARY, is_library
from ddrshell.javalib.matchers import MATCHER, attempt_of
from ddrshell.javalib.selectors import SELECTOR, ready_operations
from ddrshell.javalib.thread_objects import THREAD
from ddrshell.javalib.zip_streams import INFLATER, is_starved
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.text import quoted

Spin = Literal["regex", "ring", "selector", "input", "interrupt", "retry", "tasks", "polling", "loop"]

HOPELESS = 2e9  # steps of one match, which take many seconds
STORM = 100  # exceptions that are alike
MANY_TASKS = 50_000  # that one worker has run
EMPTY_TASK = 20e-6  # seconds of processor time for a task, of which the executor itself takes a good part
OWN_FRAMES = 6  # whose loops and objects are examined
MAX_FRAMES = 30  # at either end of a stack, whose objects are read
MAX_NEAR = 400  # objects
STEPS = 5  # fields, as from a BufferedReader to its socket
WORKER = "java.util.concurrent.ThreadPoolExecutor$Worker"
WRAPPERS = ("java.io.", "java.net.Socket", "sun.nio.cs.StreamDecoder", "sun.nio.ch.NioSocketImpl$", "java.util.zip.")
ON_PURPOSE = re.compile(r"(Wait|Idle)Strategy")  # Disruptor's and Agrona's ways to trade a processor for latency
SELECTS = re.compile(r"Selector\w*\.select")
HURRIES = re.compile(r"Selector\w*\.(selectNow|wakeup)")
READS = re.compile(r"(Stream|Reader|Channel)\.(read|skip)\w*\(")
TRANSFERS = re.compile(r"SocketChannel\.(read|write)\(")
CONNECTS = re.compile(r"Socket\.(accept|connect|<init>)")
RELEASES = re.compile(r"\.(close\w*|cancel|interestOps\w*)\((I|\))")
INFLATES = re.compile(r"Inflater\.inflate\(")
REFILLS = re.compile(r"Inflater\.(setInput|needsInput|reset)\(")
BLOCKS = re.compile(r"LockSupport\.park|Selector\w*\.select|\.(sleep|wait|take|await\w*|acquire|join)\(|TimeUnit;\)")
# An exception that tells of the state of something, which another input will not mend.
OF_A_STATE = re.compile(r"Interrupt|Closed|RejectedExecution|Socket|Connect|EOF|CancelledKey")
KEEPS_ITEM = re.compile(r"(Queue|Deque)\.peek")
TAKES_ITEM = re.compile(r"(Queue|Deque)\.(take|poll)")
ADDS_ITEM = re.compile(r"(Queue|Deque)\.(add|offer|put)")
INTERRUPTED_CALL = (1 << 64) - 4  # -EINTR, which a call that slept returns when the process is stopped


class Sign(NamedTuple):
    """Why a thread will not get on."""

    spin: Spin
    evidence: Data | str
    frame: Frame | None = None  # that has the loop
    object: JavaObject | None = None


class Suspect:
    """A thread that may spin. Where its processor time is unknown, `burns` and `is_alone` are None."""

    def __init__(
        self,
        vm: Vm,
        thread: JavaThread,
        stacks: Stacks,
        burns: bool | None,
        is_alone: bool | None,
        family: Mapping[JavaThread, float],
    ) -> None:
        self._vm, self._thread, self._stacks, self._frames = vm, thread, stacks, stacks[thread]
        self._burns, self._is_alone = burns, is_alone  # Alone, it has no other threads that might give it work.
        self._family = family  # the processor time of the threads that are named like it, which count as one

    def sign(self, exceptions: Callable[[], Sequence[ExceptionGroup]]) -> Sign | None:
        runs = self._thread.state == "RUNNABLE"
        checks = [self._match, self._ring, self._idle_turn] if runs else []
        if self._burns:
            checks.append(self._interrupt)
        if self._burns and runs:
            checks += [self._selector, self._input, self._tasks, lambda: self._retry(exceptions)]
        for check in checks:
            with self._vm.problems.held_back(), suppress(ShellError):  # A running thread's words may be stale.
                if sign := check():
                    return sign
        return None

    @cached_property
    def match_steps(self) -> tuple[JavaObject, str, int, float] | None:
        """Return its Matcher, with the pattern, the input's length, and the steps that the match takes."""
        from ddrshell.javalib.backtracking import steps_of

        calls = [frame for frame in self._frames if frame.method.class_name.startswith("java.util.regex.")]
        is_search = any(frame.method.name == "search" for frame in calls)
        with self._vm.problems.held_back(), suppress(ShellError):
            for matcher in (each for each in self._objects(calls[::-1]) if each.class_name == MATCHER):
                attempt = attempt_of(matcher, is_search)
                steps = attempt and steps_of(attempt)
                return (matcher, attempt.pattern, len(attempt.text), steps) if attempt and steps else None
        return None

    def _match(self) -> Sign | None:
        if self.match_steps is None or self.match_steps[-1] < HOPELESS:
            return None
        matcher, pattern, length, steps = self.match_steps
        work = f"takes some {min(steps, 1e300):.0e} steps on its input of {length:,} characters"
        return Sign("regex", sentence("{} {}", Data(quoted(pattern), "the pattern"), work), object=matcher)

    def _ring(self) -> Sign | None:
        for loop in self._loops if self._burns is not False else ():
            for field in sorted(loop.links_to_null()):
                if node := ring_along([each for each in self._near if each.has_field(field)], field):
                    words = f"the loop follows '{field}' until null, but from the {node.class_name} at"
                    return Sign("ring", f"{words} {node.address:#x} that leads back to it", loop.frame, node)
        return None

    def _idle_turn(self) -> Sign | None:
        loop = next(iter(self._loops), None)
        # On a loaded machine, a thread that yields gets next to no processor time.
        if loop is None or (self._burns is False and not loop.makes(YIELDS)) or not loop.idle_turn:
            return None
        if any(ON_PURPOSE.search(frame.method.class_name) for frame in self._frames):
            return None
        members = [member for member in map(member_of, loop.idle_turn) if member]
        is_polite = any(map(loop.makes, (YIELDS, TRIES, SWAPS)))  # It expects another thread to end the wait.
        if loop.makes(POLLS) and not loop.carried:
            queues = [each for each in self._near if is_queue(each.java_class) or "List" in each.class_name]
            empty = [each for each in queues if (items := items_of(each)) is not None and not list(islice(items, 1))]
            if not (self._burns and empty and (self._is_alone or len(empty) == len(queues))):
                return None
            words = f"the loop asks a {empty[0].class_name} for work without blocking, and that is empty"
            return Sign("polling", words, loop.frame, empty[0])
        if not loop.does_nothing_else:
            reads_index = any(each.name.startswith("iload") for each in loop.idle_turn)
            if not (self._burns and loop.carried and reads_index) or is_polite:
                return None
            return Sign("loop", "one way round the loop changes no variable, and the thread is on it", loop.frame)
        fields = [member.partition(":")[0] for member in members if "(" not in member]
        if (is_polite or not self._burns) and not self._is_forsaken(fields):
            return None
        waited = f"; it waits for {', '.join(dict.fromkeys(fields))}" if fields else ""
        return Sign("loop", f"the loop neither blocks nor changes anything that it tests{waited}", loop.frame)

    def _is_forsaken(self, fields: Sequence[str]) -> bool:
        """Return whether no thread in other code has the objects that it waits on, or writes these fields."""
        own = self._objects(self._own)
        mine = {each for each in own if _is_own(each) or each.class_name.startswith("java.util.concurrent.")}
        places = {frame.method for frame in self._own[:1]}
        for frames in self._stacks.values():
            others = [frame for frame in frames if not is_library(frame)][:OWN_FRAMES]
            if not others or (others[0].method in places and not self._is_past_loop(others[0])):
                continue
            code = (each for frame in others for each in code_of(self._vm, frame.method))
            if any(each.name.startswith("put") and member_of(each).partition(":")[0] in fields for each in code):
                return False
            held = self._objects(others)
            if not mine.isdisjoint([*held, *(value for each in held for value in _parts(each))]):
                return False
        return True

    def _is_past_loop(self, frame: Frame) -> bool:
        return frame.bci not in [each.bci for each in self._loops[0].body]

    def _interrupt(self) -> Sign | None:
        java = self._vm.objects.wrap(self._thread.object)
        is_throwing = any(frame.method.class_name == "java.lang.InterruptedException" for frame in self._frames)
        if is_throwing or (java and java.field_of(THREAD, "interrupted", "deadInterrupt")):
            words = "the thread was interrupted and stays so, and each wait in its loop returns at once"
            for loop in self._loops[:1]:
                if loop.makes(BLOCKS) and (is_throwing or not loop.makes(MINDS_INTERRUPT)):
                    return Sign("interrupt", words, loop.frame)
        return None

    def _selector(self) -> Sign | None:
        loop = next((each for each in self._loops if each.makes(SELECTS)), None)
        if loop is None or not self._is_alone or self._was_asleep() or self._family_works_elsewhere(loop):
            return None
        for selector in islice((each for each in self._near if each.java_class.extends(SELECTOR)), 1):
            ready = ready_operations(selector)
            if "connect" in ready:
                words = "a connected channel still asks for OP_CONNECT"
            elif "write" in ready:
                words = "a key asks for OP_WRITE, for which its socket is always ready"
            elif "read" in ready and not (_tests_for_end(loop) and loop.makes(RELEASES)):
                words = "a key is ready for OP_READ, as one at its end always is, and the loop closes none on a -1"
            elif not ready and (loop.makes(HURRIES) or self._frames[0].kind != "native"):
                words = "the selector returns with no key ready"
            else:
                return None
            return Sign("selector", f"{words}; no other thread is at work", loop.frame, selector)
        return None

    def _family_works_elsewhere(self, loop: CodeLoop) -> bool:
        """Return whether most of its family's time went to threads that are not going round a loop, as in a server."""
        awake = (thread for thread in self._family if thread.state != "TIMED_WAITING")
        inside = (t for t in awake if any(frame.method == loop.frame.method for frame in self._stacks[t]))
        return sum(self._family[thread] for thread in inside) < sum(self._family.values()) / 2

    def _input(self) -> Sign | None:
        for loop in self._loops[:2]:
            reads = loop.makes(READS) and not loop.makes(CONNECTS)
            inflates = loop.makes(INFLATES) and not loop.makes(REFILLS)
            for each in self._near if reads or inflates else ():
                if reads and each.field_of("sun.nio.ch.NioSocketImpl", "readEOF") and not self._was_asleep():
                    return Sign("input", "the loop reads a socket that its peer has closed", loop.frame, each)
                if inflates and each.java_class.extends(INFLATER) and is_starved(each):
                    return Sign("input", "the Inflater needs more input, and the loop gives none", loop.frame, each)
        for loop in self._loops[:1] if self._is_alone and not self._was_asleep() else ():
            calls = [call for call in loop.calls if not re.search(r"Buffer\.|Thread\.", call)]
            if calls and all(map(TRANSFERS.search, calls)) and not _tests_for_end(loop):
                words = "the loop only repeats a call on a channel, and heeds neither 0 nor -1"
                return Sign("input", f"{words}; no other thread is at work", loop.frame)
        return None

    def _tasks(self) -> Sign | None:
        outermost = self._objects(self._frames[::-1][:4]) if self._is_alone else []
        for worker in (each for each in outermost if each.class_name == WORKER):
            done = worker.integer("completedTasks")
            if done >= MANY_TASKS and (self._thread.cpu_seconds or 0) < done * EMPTY_TASK and not self._was_asleep():
                words = f"the thread has run {done:,} tasks of a few microseconds, and no other thread is at work"
                return Sign("tasks", words, object=worker.reference("this$0"))
        return None

    def _retry(self, exceptions: Callable[[], Sequence[ExceptionGroup]]) -> Sign | None:
        for group in exceptions() if self._loops else ():
            failure = group.example
            if group.objects < STORM or (failure.message and REFUSED.search(failure.message.text)):
                continue  # A want of descriptors has a rule of its own.
            lines = {frame.method: frame.line for frame in failure.frames or ()}
            for loop in [each for each in self._loops if each.frame.method.full_name in lines][:1]:
                if self._family_works_elsewhere(loop):
                    continue
                keeps_item = loop.makes(KEEPS_ITEM) or (loop.makes(TAKES_ITEM) and loop.makes(ADDS_ITEM))
                is_same = keeps_item or (self._is_alone and OF_A_STATE.search(failure.throwable.class_name))
                if loop.ends_after(lines[loop.frame.method.full_name]) or (is_same and len(group.messages) <= 1):
                    count = f"{group.objects:,} or more"
                    words = sentence("the heap has {} exceptions from this loop, such as {}", count, failure.text)
                    return Sign("retry", words, loop.frame, failure.throwable)
        return None

    def _was_asleep(self) -> bool:
        """Return whether it is seen to have waited in the kernel, so that its processor time is from the past."""
        registers = self._registers
        return registers is not None and registers.get(registers.arch.call_result or "") == INTERRUPTED_CALL

    @cached_property
    def _registers(self) -> Registers | None:
        return self._vm.registers_of(self._thread.carrier or self._thread)

    @cached_property
    def _own(self) -> list[Frame]:
        return [frame for frame in self._frames if not is_library(frame)][:OWN_FRAMES]

    @cached_property
    def _loops(self) -> list[CodeLoop]:
        return [loop for frame in self._own for loop in loops_around(self._vm, frame)]

    @cached_property
    def _near(self) -> list[JavaObject]:
        """Return the objects in its frames and registers and in its loops' statics, and those that they lead to."""
        end = self._frames.index(self._own[-1]) + 2 if self._own else None  # A lambda's glue has what it captured.
        reached = dict.fromkeys([*self._objects(self._frames[:end][::-1]), *self._statics()])
        for word in self._registers.values() if self._registers else ():
            with suppress(ShellError):
                reached[self._vm.objects.identify(word)] = None
        for _ in range(STEPS):
            for holder in list(reached)[:MAX_NEAR]:
                with suppress(ShellError):
                    reached.update(dict.fromkeys(_parts(holder)))
        return [each for each in list(reached)[:MAX_NEAR] if self._vm.objects.is_object(each.address)]

    def _statics(self) -> Iterator[JavaObject]:
        for member in {member_of(each) for loop in self._loops[:1] for each in loop.body if each.name == "getstatic"}:
            owner, _, name = member.partition(":")[0].rpartition(".")
            values = (self._vm.objects.static(each, name) for each in self._vm.classes.prepared(owner))
            yield from (value for value in values if isinstance(value, JavaObject))

    def _objects(self, frames: Iterable[Frame]) -> list[JavaObject]:
        objects = []
        for frame in islice(frames, MAX_FRAMES):
            with suppress(ShellError):
                objects += [each for each in objects_in(self._vm, frame) if each.java_class]
        return objects


def _is_own(instance: JavaObject) -> bool:
    return not instance.java_class.is_array and not instance.class_name.startswith(CLASS_LIBRARY)


def _parts(holder: JavaObject) -> list[JavaObject]:
    """Return the fields of one of the program's objects, or of a stream that wraps another."""
    is_open = _is_own(holder) or holder.class_name.startswith(WRAPPERS)
    return [value for _, value in references(holder)] if is_open else []


def _tests_for_end(loop: CodeLoop) -> bool:
    """Return whether code that reads compares a number with -1, or asks whether it is negative."""
    readers = (code for code in loop.with_callees if any(READS.search(member_of(each)) for each in code))
    pairs = (pair for code in readers for pair in pairwise(code))
    return any(one.name == "iconst_m1" or other.name in ("iflt", "ifge") for one, other in pairs)

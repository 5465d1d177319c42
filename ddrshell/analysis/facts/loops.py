"""The threads that may be in a loop with no end, and how well the dump and those before it show that."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Literal, NamedTuple

from ddrshell.analysis.facts.garbage import ExceptionGroup
from ddrshell.analysis.facts.progress import ENOUGH_LOOKS, Mechanism, Progress, Stacks, backtracks, mechanism_of
from ddrshell.analysis.facts.spins import Sign, Suspect
from ddrshell.analysis.frame_objects import objects_in
from ddrshell.javalib.collections.rings import ring_among
from ddrshell.javalib.frames import is_library, relevant_frame
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import ShellError

# "ring": in a map. "sign": by its objects and its code. "time": over several looks. "moment": by its stack, its time
# and its company. "frame": it has not left one frame, where it may be counting. None: one moment cannot decide.
Proof = Literal["ring", "sign", "time", "moment", "frame"]

LEAST_CPU = 1  # second, that a thread has used, for its share to mean anything
HOT = 0.25  # of its own life, or of the processor time of all threads
CROWD = 3  # threads at a place that takes nanoseconds to pass, in a map or deep in a pattern
BURNING = 0.2  # seconds, for a thread that has a sign of spinning, and is among those that have used most
BURNING_ANYWAY = 30  # seconds, in a JVM whose other threads have had a long time to use more
COMPANY = 0.1  # of its processor time, that other threads use if they give it its work
MAX_SUSPECTS = 64  # stacks that are examined for signs
QUICK_MATCH = 1e6  # steps
MAX_MISSES = 8  # searches that find no ring. One that finds it is short.


class Loop(NamedTuple):
    """Threads that run at one place."""

    mechanism: Mechanism
    proof: Proof | None
    frame: Frame  # the program's innermost
    threads: list[JavaThread]
    ring: JavaObject | None = None  # one of its nodes
    sign: Sign | None = None


def loops_of(
    vm: Vm,
    stacks: Stacks,
    progress: Mapping[JavaThread, Progress],
    exceptions: Callable[[], Sequence[ExceptionGroup]] = tuple,
) -> list[Loop]:
    total = sum(thread.cpu_seconds or 0 for thread in stacks)
    carriers = {thread.carrier for thread in stacks}
    running = [thread for thread, frames in stacks.items() if frames and thread.state == "RUNNABLE"]
    running = [thread for thread in running if thread not in carriers and (thread.carrier or not thread.virtual)]
    hot = {thread for thread in running if _is_hot(thread.carrier or thread, total)}
    crowds = Counter(stacks[thread][0].method.full_name for thread in hot)
    deep = {thread: relevant_frame(stacks[thread]) for thread in running if backtracks(stacks[thread])}
    deep_at = Counter(frame.method for frame in deep.values() if frame)
    # Where some threads get on, others that are seen at one place a few times are there by chance.
    moving = (thread for thread in running if thread in progress and progress[thread].has_moved)
    passed = {frame.method for thread in moving for frame in stacks[thread] if not is_library(frame)}
    loops, misses = dict[object, Loop](), 0
    # A thread whose waits return at once is often seen in one.
    parked = [
        thread for thread, frames in stacks.items() if frames and frames[0].method.name == "park" and thread.cpu_seconds
    ]
    suspects = _suspects(vm, stacks, progress, [*running, *(each for each in parked if each not in carriers)])
    signs = {thread: sign for thread, suspect in suspects.items() if (sign := suspect.sign(exceptions))}
    for thread, sign in signs.items():
        if place := sign.frame or relevant_frame(stacks[thread]):
            loop = Loop("loop", "sign", place, [], sign=sign)
            loops.setdefault((sign.spin, place.method.full_name), loop).threads.append(thread)
    for thread in (each for each in running if each not in signs):
        frames, course = stacks[thread], progress.get(thread)
        mechanism, frame, ring = mechanism_of(frames), relevant_frame(frames), None
        if mechanism is None or frame is None:
            continue
        match = suspects[thread].match_steps if mechanism == "regex" and thread in suspects else None
        if match and match[-1] < QUICK_MATCH:
            continue
        if mechanism == "map" and vm.has(Service.FRAME_SLOTS) and misses < MAX_MISSES:
            with vm.problems.held_back(), suppress(ShellError):  # A running thread's words may be stale.
                ring = ring_among(dict.fromkeys(_objects_near(vm, thread, frames)))
            misses += ring is None
        is_deep = mechanism == "regex" and thread in deep
        is_crowded = mechanism == "map" and crowds[frames[0].method.full_name] >= max(CROWD, len(hot))
        proof: Proof | None = None
        if ring:
            proof = "ring"
        elif course and course.pace == "spinning":
            proof = "time" if course.repeats or mechanism == "regex" or frame.method not in passed else None
            if proof and mechanism == "loop" and not course.repeats and thread in suspects and vm.has(Service.CODE):
                proof = "frame"  # Its code shows that it changes something.
        elif course and (course.has_moved or course.pace != "working"):
            continue
        elif (thread in hot and (is_deep or is_crowded)) or (is_deep and deep_at[frame.method] >= CROWD):
            proof = "moment"
        elif course and course.has_moved is False and course.looks >= ENOUGH_LOOKS and mechanism != "regex":
            proof = "frame"
        elif not (course or thread in hot or is_deep):
            continue
        key = mechanism, proof, frame.method.full_name
        loops.setdefault(key, Loop(mechanism, proof, frame, [], ring)).threads.append(thread)
    return list(loops.values())


def _suspects(
    vm: Vm, stacks: Stacks, progress: Mapping[JavaThread, Progress], running: Sequence[JavaThread]
) -> dict[JavaThread, Suspect]:
    """Return the threads that burn the processor, and then the others that run outside native code."""
    if not vm.has(Service.FRAME_SLOTS):
        return {}
    carriers = {thread.carrier for thread in stacks}
    used = {thread: _used(thread, progress) for thread, frames in stacks.items() if frames and thread not in carriers}
    families = defaultdict[str, dict[JavaThread, float]](dict)
    for thread, seconds in used.items():
        families[_family(thread)][thread] = seconds or 0
    sums = {name: sum(family.values()) for name, family in families.items()}
    # What the main thread has used went into starting the program, unless it is still at it.
    total = sum(seconds or 0 for thread, seconds in used.items() if thread.name != "main" or _runs(thread, stacks))
    most, suspects = max((seconds or 0 for seconds in used.values()), default=0), dict[JavaThread, Suspect]()
    for thread in sorted(running, key=lambda each: -(used[each] or 0)):
        seconds, together = used[thread], sums[_family(thread)]
        burns = None if seconds is None else together >= BURNING and seconds >= min(HOT * most, BURNING_ANYWAY)
        if len(suspects) < MAX_SUSPECTS and (burns or _runs(thread, stacks)):
            is_alone = burns and total - together <= COMPANY * together
            suspects[thread] = Suspect(vm, thread, stacks, burns, is_alone, families[_family(thread)])
    return suspects


def _used(thread: JavaThread, progress: Mapping[JavaThread, Progress]) -> float | None:
    """Return a thread's processor time: over the looks if there are several, and otherwise in all its life."""
    recent = progress[thread].cpu_seconds if thread in progress else None
    return (thread.carrier or thread).cpu_seconds if recent is None else recent


def _family(thread: JavaThread) -> str:
    return re.sub(r"\d+$", "", thread.name)


def _runs(thread: JavaThread, stacks: Stacks) -> bool:
    top = stacks[thread][0]
    return thread.state == "RUNNABLE" and (top.kind != "native" or top.method.name.startswith("yield"))


def _is_hot(thread: JavaThread, total: float) -> bool:
    cpu = thread.cpu_seconds or 0
    return cpu >= LEAST_CPU and cpu >= HOT * min(thread.elapsed_seconds or total, total)


def _objects_near(vm: Vm, thread: JavaThread, frames: Sequence[Frame]) -> Iterator[JavaObject]:
    """Yield the objects in the library's frames and in the registers, where compiled code keeps the node it is at."""
    for frame in takewhile(is_library, frames):
        yield from objects_in(vm, frame)
    registers = vm.registers_of(thread.carrier or thread)
    for word in registers.values() if registers else ():
        with suppress(ShellError):
            yield vm.objects.identify(word)

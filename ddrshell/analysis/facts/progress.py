"""What each thread has done over time: whether it is stuck, slow, spinning or working."""

import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from itertools import groupby, pairwise, takewhile
from typing import Literal, NamedTuple

from ddrshell.javalib.frames import is_library
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import Fault
from ddrshell.target.readings import Look, ThreadReading

Pace = Literal["idle", "stuck", "slow", "spinning", "working"]
Mechanism = Literal["map", "regex", "polling", "loop"]
Stacks = Mapping[JavaThread, Sequence[Frame]]

HIDDEN = re.compile(r"\$\$Lambda|java\.lang\.invoke\.")  # in the classes of frames that only some kinds of dump show
BURNING = 0.1  # of a processor. One that is ready to run at every look needs none, as the machine may be overloaded.
BURNING_IN_NATIVE = 0.5  # A call that may block counts as a spin only if it plainly does not.
RECHECKING = 0.0005  # of a processor, that a blocked thread uses to look at its monitor now and then
ENOUGH_LOOKS = 3  # A thread that works is often at one place twice.
LOOP_LINES = 3  # that a tight loop spans
BACKTRACKING = 12  # frames of quantifiers. A match that goes straight through has about one for each in its pattern.
WALKS_MAP = re.compile(r"java\.util\.((Weak|Linked)?HashMap|TreeMap)[.$]")
QUANTIFIES = re.compile(r"java\.util\.regex\.Pattern\$(\w*Loop|\w*Curly|\w*Greedy)\.")
POLLS = re.compile(r"Thread\.(yield|onSpinWait)|(Queue|Deque)\.(poll|peek|isEmpty)|\.tryLock|Selector\w*\.select")


class Progress(NamedTuple):
    pace: Pace
    looks: int  # the dumps or samples that show it
    seconds: float | None  # from the first of them to the last
    cpu_seconds: float | None  # that it used in that time; None if the dumps do not tell
    has_moved: bool | None = None  # from where it is now; None if the looks cannot tell
    repeats: bool = False  # Its registers and its stack were the same in two samples, though it ran in between.
    wakes: float | None = None  # in a second, between the two light looks with the fewest; None for a series of dumps


class Sighting(NamedTuple):
    """A thread in one dump of a series."""

    thread: JavaThread
    frames: Sequence[Frame]
    calls: str  # the program's own frames, without the line of the innermost; "" if it has no frame
    line: int


def progress_in_dumps(
    series: Sequence[tuple[Stacks, float | None]], idle: Container[JavaThread]
) -> dict[JavaThread, Progress]:
    """Return the progress of each thread of the last dump that is in the one before. Each comes with its age."""
    *earlier, present = (_sightings(stacks) for stacks, _ in series)
    indexes = [(_by_identity(seen), age) for seen, (_, age) in zip(earlier, series, strict=False)][::-1]
    progress = {}
    for last in present:
        thread, track, seconds = last.thread, [last], None
        for index, age in indexes:
            before = index.get(thread.java_id) or index.get(thread.name)
            if before is None or (before.thread.java_id and thread.java_id and before.thread.java_id != thread.java_id):
                break
            # A trouble may have begun within the series, so the looks before it do not count.
            if len(track) >= ENOUGH_LOOKS and not _stays([before, *track]) and _stays(track):
                break
            track, seconds = [before, *track], age
        if len(track) > 1:
            progress[thread] = _unless_idle(_judged_by_stacks(track, seconds), thread in idle)
    return progress


def progress_in_looks(
    vm: Vm, looks: Sequence[Look], stacks: Stacks, idle: Container[JavaThread]
) -> dict[JavaThread, Progress]:
    """Return the progress of each thread that the last two samples have. A mounted thread has its carrier's figures."""
    progress, carriers = {}, {thread.carrier for thread in stacks}
    for thread, frames in stacks.items():
        number = (thread.carrier or thread).native_id or 0
        seen = [look for look in looks if number in look.threads]
        if len(seen) > 1 and thread not in carriers:
            readings = [look.threads[number] for look in seen]
            judged = _judged_by_readings(thread, frames, readings, seen[-1].time - seen[0].time, vm)
            progress[thread] = _unless_idle(judged._replace(wakes=_least_wakes(seen, number)), thread in idle)
    return progress


def _least_wakes(looks: Sequence[Look], number: int) -> float | None:
    steps = ((a.threads[number].sleeps, b.threads[number].sleeps, b.time - a.time) for a, b in pairwise(looks))
    return min(((after - before) / seconds for before, after, seconds in steps if seconds > 0), default=None)


def mechanism_of(frames: Sequence[Frame]) -> Mechanism | None:
    """Return how a thread that runs here could do so for ever, or None in a call of the library that does work."""
    calls = [frame.method.full_name for frame in takewhile(is_library, shown_frames(frames))]
    if any(call.startswith("java.util.regex.") for call in calls):
        return "regex"
    if any(map(POLLS.search, calls)):
        return "polling"
    if any(map(WALKS_MAP.match, calls[:2])):
        return "map"
    return "loop" if frames and not calls and frames[0].kind != "native" else None


def backtracks(frames: Sequence[Frame]) -> bool:
    """Return whether a match is so deep in its quantifiers that there are very many ways back."""
    kinds = [match[1] for frame in frames if (match := QUANTIFIES.match(frame.method.full_name))]
    # A repeated group alone is as deep as its input is long, and has few ways back.
    return len(kinds) >= BACKTRACKING and sum("Loop" not in kind for kind in kinds) >= BACKTRACKING // 3


def _unless_idle(progress: Progress, is_idle: bool) -> Progress:
    """Return the progress of a thread that may only wait for work, which is neither stuck nor slow."""
    return progress._replace(pace="idle") if is_idle and progress.pace in ("stuck", "slow") else progress


def _sightings(stacks: Stacks) -> list[Sighting]:
    distinct = {id(frames): frames for frames in stacks.values()}  # Threads at one place share their frames.
    places = {key: _place(frames) for key, frames in distinct.items()}
    return [Sighting(thread, frames, *places[id(frames)]) for thread, frames in stacks.items()]


def _place(frames: Sequence[Frame]) -> tuple[str, int]:
    shown = shown_frames(frames)
    own = [frame for frame in shown if not is_library(frame)] or shown
    if not own:
        return "", 0
    callers = (f"{frame.method.full_name}:{frame.line}" for frame in own[1:])
    return " ".join((own[0].method.full_name, *callers)), own[0].line or 0


def _by_identity(sightings: Sequence[Sighting]) -> dict[object, Sighting]:
    names = Counter(each.thread.name for each in sightings)
    by_name: dict[object, Sighting] = {each.thread.name: each for each in sightings if names[each.thread.name] == 1}
    return by_name | {each.thread.java_id: each for each in sightings if each.thread.java_id}


def shown_frames(frames: Sequence[Frame]) -> list[Frame]:
    """Return the frames that every kind of dump shows."""
    return [frame for frame in frames if not HIDDEN.search(frame.method.class_name)]


def _stays(track: Sequence[Sighting]) -> bool:
    """Return whether the program's own frames are the same each time, the innermost within a few lines."""
    if not track[0].calls or any(each.calls != track[0].calls for each in track):
        return False
    lines = [each.line for each in track]
    runs = all(each.thread.state == "RUNNABLE" and each.frames[0].kind != "native" for each in track)
    return max(lines) - min(lines) <= (LOOP_LINES if runs else 0)


def _judged_by_stacks(track: Sequence[Sighting], seconds: float | None) -> Progress:
    first, last, frames = track[0].thread, track[-1].thread, track[-1].frames
    states, stacks = {each.thread.state for each in track}, [each.frames for each in track]
    cpu = (
        None if first.cpu_seconds is None or last.cpu_seconds is None else max(last.cpu_seconds - first.cpu_seconds, 0)
    )
    if first.elapsed_seconds is not None and (last.elapsed_seconds or 0) > first.elapsed_seconds:
        seconds = (last.elapsed_seconds or 0) - first.elapsed_seconds
    share, stays = cpu / seconds if cpu is not None and seconds else None, _stays(track)
    is_runnable = states == {"RUNNABLE"}
    is_native = any(stack and stack[0].kind == "native" for stack in stacks)
    burns = (is_runnable and not is_native and cpu != 0) or (share or 0) >= (
        BURNING_IN_NATIVE if is_native else BURNING
    )
    pace: Pace
    if not frames:  # It is one of the VM's own.
        pace = "working" if cpu else "idle"
    elif burns:
        pace = "spinning" if is_runnable and stays and _loops(stacks, share is not None) else "working"
    elif stays and (not cpu or (last.state == "BLOCKED" and (share or 0) < RECHECKING)):
        pace = "stuck"
    else:
        pace = "slow" if stays or "RUNNABLE" not in states else "working"
    return Progress(pace, len(track), seconds, cpu, not stays)


def _loops(stacks: Sequence[Sequence[Frame]], is_timed: bool) -> bool:
    """Return whether the stacks of a thread that stays at one place, and runs, are those of a loop with no end."""
    mechanisms = set(map(mechanism_of, stacks))
    if "regex" in mechanisms:
        return all(map(backtracks, stacks)) and (is_timed or len(stacks) >= ENOUGH_LOOKS)
    is_in_one_walk = mechanisms == {"map"} and len({stack[0].method.class_name for stack in stacks}) == 1
    # A wait has one place at which the VM can stop it. A computation has one in each of its loops.
    is_at_one_line = mechanisms == {"loop"} and len({stack[0].line for stack in stacks}) == 1
    polls = "polling" in mechanisms and mechanisms <= {"loop", "polling"}
    return len(stacks) >= ENOUGH_LOOKS and (is_in_one_walk or is_at_one_line or polls)


def _judged_by_readings(
    thread: JavaThread, frames: Sequence[Frame], readings: Sequence[ThreadReading], seconds: float, vm: Vm
) -> Progress:
    first, last = readings[0], readings[-1]
    cpu, mechanism = max(round(last.cpu_seconds - first.cpu_seconds, 6), 0), mechanism_of(frames)
    if not cpu and first.sleeps == last.sleeps and not last.is_running:
        return Progress("stuck", len(readings), seconds, cpu, has_moved=False)
    if cpu < BURNING * seconds and not (cpu and all(reading.is_running for reading in readings)):
        return Progress("working" if thread.state == "RUNNABLE" and cpu else "slow", len(readings), seconds, cpu)
    # A state that recurs says nothing unless the thread ran in between, so samples with no time between them are one.
    ticks = [list(same) for _, same in groupby(readings, lambda reading: reading.cpu_seconds)]
    states = Counter(state for same in ticks for state in {state for reading in same for state in reading.states})
    runs = thread.state == "RUNNABLE" and all(reading.is_running for reading in readings[-2:])
    repeats = runs and any(count > 1 for count in states.values())
    same = [_has_same_callers(frames, reading, vm) for reading in readings[:-1]]
    has_moved = None if None in same else not all(same)
    # A loop that is compiled into one frame may keep its count in a register, so only its registers can tell.
    stays_in_call = has_moved is False and (mechanism == "regex" or (mechanism == "polling" and _yields(frames)))
    spins = runs and mechanism is not None and (repeats or stays_in_call)
    return Progress("spinning" if spins else "working", len(readings), seconds, cpu, has_moved, repeats)


def _yields(frames: Sequence[Frame]) -> bool:
    return frames[0].method.full_name.startswith("java.lang.Thread.yield")


def _has_same_callers(frames: Sequence[Frame], reading: ThreadReading, vm: Vm) -> bool | None:
    """Return whether a sample has the very bytes of the frames that the library was called from; None if unknown."""
    calls = list(takewhile(is_library, frames))
    matching = [frame for frame in calls if frame.method.class_name == "java.util.regex.Matcher"]
    if matching:  # Its frame has the Matcher, which is another for each input.
        start = matching[0].sp
    else:  # An interpreted frame notes each bytecode that it runs.
        start = next((frame.sp for frame in frames[len(calls) :] if frame.kind != "inlined"), None)
    end, stack = frames[-1].sp if frames else None, bytes.fromhex(reading.stack)
    if not (start and end and stack) or start >= end:
        return None
    if start < reading.sp:
        return False
    sampled = stack[start - reading.sp : end - reading.sp]
    try:
        return vm.memory.read(start, len(sampled)) == sampled if sampled else None
    except Fault:
        return None

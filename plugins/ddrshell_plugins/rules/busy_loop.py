"""Threads that burn the processor and make no progress."""

from collections.abc import Iterator

from ddrshell.api import Case, Data, Finding, Measure, Pointer, Rank, counted, frame_text, object_link, thread_link
from ddrshell.api.facts import Loop

NEEDS = ("loops",)
WORDING = {
    "map": (
        "inside a map",
        "A map that threads changed at once has a ring in it. Use a ConcurrentHashMap, or a lock around every use. "
        "Only a restart ends these threads.",
    ),
    "regex": (
        "backtracking in a regular expression",
        "Remove the pattern's nested or overlapping quantifiers, or make them possessive, and limit the input.",
    ),
    "polling": ("polling without waiting", "Block until there is something to do, and find why nothing comes."),
    "ring": (
        "going round a ring of links",
        "Find what closed the ring: writers with no lock, or a node that was added twice. Only a restart ends this.",
    ),
    "selector": (
        "in a selector that never waits",
        "Close a channel when its read gives -1; ask for OP_WRITE or OP_CONNECT only while it is needed; and let "
        "select block.",
    ),
    "input": ("at an input or output that gives nothing", "Leave the loop, or wait, when a call gives 0, -1 or null."),
    "interrupt": ("after an interrupt", "Leave the loop on an interrupt, or clear the flag before waiting again."),
    "retry": (
        "retrying what keeps failing",
        "Mend what the exception says. Limit the attempts, and wait between them.",
    ),
    "tasks": ("running tasks with no delay", "Check the delay or the period with which the task is scheduled again."),
    "loop": (
        "in a loop",
        "Find why the loop's condition never changes. A flag that another thread sets must be volatile.",
    ),
}


def findings(case: Case) -> Iterator[Finding]:
    for loop in case.facts.loops:
        is_shown = loop.proof is not None and (loop.proof != "frame" or _holds_others_up(case, loop))
        yield _finding(case, loop) if is_shown else _undecided(case, loop)


def _holds_others_up(case: Case, loop: Loop) -> bool:
    """Return whether threads wait for a lock that these hold, or clients for their answers."""
    holders = {holder for queue in case.graph.queues if queue.wait.what == "lock" for holder in queue.wait.holders}
    return not holders.isdisjoint(loop.threads) or bool(case.facts.requests(*loop.threads).urls)


def _finding(case: Case, loop: Loop) -> Finding:
    facts, threads, (words, remedy) = case.facts, loop.threads, WORDING[loop.sign.spin if loop.sign else loop.mechanism]
    evidence, commands = list(_evidence(case, loop)), [*map(thread_link, threads[:2])]
    classes = [loop.frame.method.class_name, *(frame.method.class_name for frame in facts.own_frames(threads[0])[:3])]
    if sign := loop.sign:
        evidence.insert(0, sign.evidence)
        if sign.object:
            commands.append(object_link(sign.object.address))
            classes.append("java.util.regex.Pattern" if sign.spin == "regex" else sign.object.class_name)
    elif loop.ring:
        words = "going round a ring in a map"
        evidence.insert(0, f"the links from the {loop.ring.class_name} at {loop.ring.address:#x} lead back to it")
        commands.append(Pointer(loop.ring.address, "!rootpath"))
        classes.append(loop.ring.class_name.partition("$")[0])
    elif loop.mechanism == "regex":
        classes.append("java.util.regex.Pattern")
    is_certain = loop.proof in ("ring", "time") or bool(sign and sign.spin in ("regex", "ring"))
    waiting = [
        thread for queue in case.graph.queues if set(queue.wait.holders) & set(threads) for thread in queue.threads
    ]
    if waiting:
        evidence.append(Measure(len(waiting), "thread", "waiting for them"))
    return Finding(
        "busy_loop",
        f"{case.threads(threads)} {'burns' if len(threads) == 1 else 'burn'} the processor with no progress, {words}, "
        f"at {frame_text(loop.frame)}.",
        evidence,
        f"{remedy} To be sure: {_command(case)}" if loop.proof != "frame" and not is_certain else remedy,
        commands,
        threads,
        list(dict.fromkeys(classes)),
        Rank.ROOT_CAUSE if is_certain else Rank.CAUSE,
        facts.work_share([*threads, *waiting]),
        subject=threads[0],
        explains=facts.with_pools([*threads, *waiting]),
    )


def _undecided(case: Case, loop: Loop) -> Finding:
    threads, is_one = loop.threads, len(loop.threads) == 1
    seen = "These looks" if threads[0] in case.facts.progress else "One moment"
    return Finding(
        "busy_loop",
        f"{case.threads(threads)} {'runs' if is_one else 'run'} at {frame_text(loop.frame)}. "
        f"{seen} cannot tell whether that is work or a loop with no end.",
        list(_evidence(case, loop)),
        f"This will tell: {_command(case)}",
        [thread_link(threads[0])],
        threads,
        [loop.frame.method.class_name],
        Rank.OBSERVATION,
    )


def _command(case: Case) -> str:
    pid = case.facts.process_id or "PID"
    samples = "--samples 20 --interval 5" if case.facts.progress else "--samples 5"
    return f"ddrshell --pid {pid} {samples} -c '!analyze'"


def _evidence(case: Case, loop: Loop) -> Iterator[Measure | Data | str]:
    for thread in loop.threads[:3]:
        course, name = case.facts.progress.get(thread), case.thread(thread)
        if course:
            span = f" over {course.seconds:.1f} s" if course.seconds else ""
            how = f"in {counted(course.looks, 'look')}{span}"
            if course.repeats:
                how += ", and came back to the very same registers and stack"
            elif course.has_moved is False:
                how += ", at the same place in each"
            used = course.cpu_seconds
            yield (
                f"{name} ran {how}" if used is None else Measure(used, "second", f"of processor time for {name} {how}")
            )
        elif thread.cpu_seconds is not None:
            life = f", in the {thread.elapsed_seconds:.1f} s since it started" if thread.elapsed_seconds else ""
            yield Measure(thread.cpu_seconds, "second", f"of processor time for {name}{life}")

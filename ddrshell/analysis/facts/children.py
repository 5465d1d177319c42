"""A child process that has stopped, or will, because it writes to a pipe that nothing reads."""

import re

from ddrshell.analysis.facts.threads import is_needed
from ddrshell.analysis.facts.waits import Waits
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread

PROCESSES = ("java.lang.ProcessImpl", "java.lang.UNIXProcess")  # from JDK 9, and before
READS = ("file read", "pipe read")
READS_AFTERWARDS = re.compile(r"Process\.(get(Input|Error)Stream|(input|error)Reader)\(")
AWAITS_END = re.compile(r"Process\.(waitFor|exitValue)\(")


def unread_pipe(waits: Waits, thread: JavaThread) -> bool:
    """Return whether a thread waits, with no timeout, for a child that has an output which no thread reads."""
    kind, timed = waits.blocking(thread)
    if timed or kind not in ("child process", "file write", *READS):
        return False
    with waits.problems.guard(f'the child process of "{thread.name}"'):
        in_call = waits.reach.in_call(thread)
        child = next((each for each in [*in_call, *waits.reach.at_hand(thread)] if each.class_name in PROCESSES), None)
        if child is None or not child.has_field("stdout"):
            return False
        stdin, stdout, stderr = map(child.reference, ("stdin", "stdout", "stderr"))
        own, code = waits.own_frames(thread), waits.reach.code
        if kind == "file write":
            return stdin in in_call and _is_unread(waits, stdout)
        # A supervisor has no use for the output, so its child may be one that writes none.
        wants_output = code.calls_later(own, READS_AFTERWARDS)
        has_work = waits.work.activities[thread] == "reading"
        if kind in READS:
            other = stderr if stdout in in_call else stdout if stderr in in_call else None
            return (wants_output or has_work or code.calls_later(own, AWAITS_END)) and _is_unread(waits, other)
        if _is_unread(waits, stdout):
            return wants_output or has_work
        return (wants_output or is_needed(waits.frames[thread], waits.pools.get(thread))) and _is_unread(waits, stderr)
    return False


def _is_unread(waits: Waits, output: JavaObject | None) -> bool:
    """Return whether a child's output is a pipe that has given nothing, and that no thread reads."""
    if not output or not output.class_name.endswith("PipeInputStream") or output.integer("count"):
        return False
    readers = (thread for thread in waits.frames if waits.blocking(thread).kind in READS)
    return not any(output in waits.reach.in_call(thread) for thread in readers)

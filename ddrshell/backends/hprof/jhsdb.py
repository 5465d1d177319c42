"""Pairs threads with their stacks in a file from `jhsdb jmap --binaryheap`.

There every thread's root names an empty trace. Roots and traces are both in the order of the VM's list of threads, but
the traces leave out the threads that the VM hides (sun/jvm/hotspot/utilities/HeapHprofBinWriter.java, JDK 11 to 28).
"""

import re
from collections.abc import Sequence

from ddrshell.backends.hprof.catalogue import Trace
from ddrshell.model.threads import JavaThread

# The names of the threads whose class in sun/jvm/hotspot/runtime says isHiddenFromExternalView.
HIDDEN = re.compile(
    r"(C1|C2|JVMCI\S*) CompilerThread\d+|Sweeper thread|Service Thread|Monitor Deflation Thread|StringDedupThread"
    r"|TrainingReplayThread"
)
IN_JAVA_CODE = ("WAITING", "TIMED_WAITING", "BLOCKED")


def paired_traces(threads: Sequence[JavaThread], traces: Sequence[Trace]) -> dict[JavaThread, Trace] | None:
    """Return the trace of each thread that has one, or None if the two lists do not fit each other."""
    shown = [thread for thread in threads if not HIDDEN.fullmatch(thread.name) and thread.state != "TERMINATED"]
    if len(shown) != len(traces):
        return None
    pairs = dict(zip(shown, traces, strict=True))
    if any(thread.state in IN_JAVA_CODE and not trace.frames for thread, trace in pairs.items()):
        return None
    return pairs

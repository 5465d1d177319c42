"""Whether the program still has the threads of a family, and so could give them work or end them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from ddrshell.analysis.facts.data import sentence
from ddrshell.analysis.facts.holders import is_own
from ddrshell.analysis.facts.reader import DumpReader
from ddrshell.analysis.facts.threads import ThreadFamily
from ddrshell.analysis.heap.queries import Heap
from ddrshell.analysis.heap.strength import Strength
from ddrshell.javalib.collections.sampling import sampled
from ddrshell.javalib.executors import Executor
from ddrshell.javalib.frames import is_library
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import Frame, JavaThread

SMALL_FAMILY = 5  # threads
LEAST_UNLIKE_POOLS = 150  # with names that differ; a large server has dozens
SAMPLE_SIZE = 12  # threads
MAX_SEARCHED = 120  # objects above one thread
MAX_REFERRERS = 40  # of one object; with more, many share it
LEAST_SLOTS = 8  # of an array that has a family
# These have every thread or pool, whether or not the program wants it.
BOOKKEEPING = ("java.lang.ThreadGroup", "java.lang.ref.", "jdk.internal.ref.", "jdk.internal.vm.")

# "abandoned": only the thread itself has its task, its pool and what it waits on. "fixed": an array in a field has it.
How = Literal["abandoned", "fixed", "kept"]


class Keeping(NamedTuple):
    how: How
    classes: Sequence[str] = ()  # the program's that have such a thread or its pool, the nearest first
    shares_wait: bool = False  # Most are parked on one object.


def crowds_of(families: Sequence[ThreadFamily], frames: Mapping[JavaThread, Sequence[Frame]]) -> list[ThreadFamily]:
    """Return the families, with the small ones joined by the code that they run: a name may have a user or a topic."""
    crowds, alike = [], dict[tuple[str, ...], list[ThreadFamily]]()
    for family in families:
        code = tuple(frame.method.full_name for frame in frames[family.threads[0]])
        if len(family.threads) >= SMALL_FAMILY or not code:
            crowds.append(family._replace(pattern=sentence("named {}", family.pattern)))
        else:
            alike.setdefault(code, []).append(family)
    for small in alike.values():
        threads, pools = [each for one in small for each in one.threads], [each for one in small for each in one.pools]
        # Every idle pool of one thread has the same stack, whatever it is for.
        if not pools or len(pools) >= LEAST_UNLIKE_POOLS:
            crowds.append(ThreadFamily(sentence("alike in their stacks"), threads, list(dict.fromkeys(pools))))
        else:
            crowds += (one._replace(pattern=sentence("named {}", one.pattern)) for one in small)
    return crowds


def keeping_of(
    dump: DumpReader,
    threads: Sequence[JavaThread],
    frames: Mapping[JavaThread, Sequence[Frame]],
    pools: Mapping[JavaThread, Executor],
) -> Keeping:
    """Return how most of a sample of these threads are kept."""
    sample, _ = sampled([thread for thread in threads if thread.object], SAMPLE_SIZE)
    ways, classes, blockers = Counter[How](), list[str](), Counter[JavaObject]()
    for thread in sample:
        this = JavaObject(dump.vm.objects, thread.object)
        starts = [this]
        if isinstance(blocker := this.field_of("java.lang.Thread", "parkBlocker"), JavaObject):
            blockers[blocker] += 1
            starts.append(blocker)
        for frame in frames[thread]:
            if not is_library(frame) or frame.method.class_name == "java.lang.Object":
                starts += (each for each in dump.objects_in(frame) if each.class_name == frame.method.class_name)
        how, owners = _keeping(dump.heap, starts, pools[thread].workers if thread in pools else [thread])
        ways[how] += 1
        classes += owners
    shares_wait = 2 * max(blockers.values(), default=0) > len(sample)
    return Keeping(ways.most_common(1)[0][0] if ways else "kept", list(dict.fromkeys(classes))[:3], shares_wait)


def _keeping(heap: Heap, starts: Sequence[JavaObject], own: Sequence[JavaThread]) -> tuple[How, list[str]]:
    """Return what lies above these objects: only their own threads, an array in a field, or anything else."""
    reached, classes = list(heap.select(dict.fromkeys(starts))), []
    how: How = "abandoned"
    for each in islice(reached, MAX_SEARCHED):
        name = (each.mirrored_class or each.java_class).name.partition("$$Lambda")[0]
        classes += [name] * (is_own(name) and not each.java_class.is_array)
        referrers = heap.referrers(each, live=True)
        is_local = any(root.frame and root.thread not in own for root in heap.roots_of(each))
        if each.mirrored_class or len(referrers) > MAX_REFERRERS:
            how = "kept"
            continue
        how = "kept" if is_local else how
        holders = [step.holder for step in referrers if step.strength == Strength.STRONG]
        holders = [holder for holder in holders if not holder.class_name.startswith(BOOKKEEPING)]
        if each.java_class.is_array and each.array_length >= LEAST_SLOTS:
            owners = [(holder.mirrored_class or holder.java_class).name for holder in holders]
            if any(map(is_own, owners)):
                return "fixed", [*classes, *filter(is_own, owners)]
        reached += (holder for holder in holders if holder not in reached)
    return ("kept" if len(reached) > MAX_SEARCHED else how), classes

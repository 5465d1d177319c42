"""What holds much of the heap, what accumulates there, and the path from a root that keeps it."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ddrshell.analysis.facts.data import Data, object_data, sentence, thread_data
from ddrshell.analysis.heap.object_sets import ObjectSet
from ddrshell.analysis.heap.queries import RootPath
from ddrshell.analysis.heap.totals import Group, Total
from ddrshell.javalib.collections import is_collection, is_queue
from ddrshell.javalib.executors import Executor
from ddrshell.javalib.library_classes import CONTAINERS
from ddrshell.model.objects import JavaObject
from ddrshell.model.roots import CLASS_FIELD_LABEL
from ddrshell.model.services import Service
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.text import counted, size_text

if TYPE_CHECKING:  # It takes time to import.
    from ddrshell.analysis.facts.reader import DumpReader

SHOWN_STEPS = 4  # at each end of a path
MAX_OWNER_DEPTH = 100  # A path may go on through millions of a list's nodes.
MAX_STORAGE_DEPTH = 3  # objects from a queue of the program's own down to what holds its tasks
PLATFORM = ("java.", "jdk.", "sun.", "com.sun.", "com.ibm.")
LINKS = re.compile(r"(Node|Entry|Bin|Reference)\w*(\[\])?$|^java\.lang\.Object\[\]$")  # a collection's own parts
# Through these, everything is reached.
HUBS = ("java.lang.Class", "java.lang.ClassLoader", "java.lang.Thread")
MAX_OWNERS = 4
FILLING = 0.3  # of the heap: a queue or a set of loaders that keeps as much is what fills it
FINALIZER_QUEUE = "finalizer queue"
FREE_OBJECTS = re.compile(r"(?i)(\.|static )_?(free|idle|spare|available|unused)")


class KeptBy(NamedTuple):
    """A path from a root."""

    text: Data
    owner: str | None = None  # the last static field on it, as `Class.field`
    threads: Sequence[JavaThread] = ()  # whose frames or Thread objects are on it
    classes: Sequence[str] = ()  # that own what it leads to, the nearest first; no collections or their parts
    is_spare: bool = False  # A field on it is named as that of a pool's free objects.


class Holder(NamedTuple):
    """One object, or several of one class, that retains much of the heap."""

    largest: JavaObject
    instances: int
    retained: int
    point: JavaObject  # where what it retains spreads out over many objects
    path: KeptBy | None
    container: Data  # the collection that it amounts to, in words
    queue: JavaObject | None  # that the point is, or is a part of
    subject: object  # the executor or FINALIZER_QUEUE whose backlog it is; otherwise the point


def holder_of(dump: "DumpReader", suspect: ObjectSet, pools: Sequence[Executor]) -> Holder:
    heap, point = dump.heap, dump.heap.accumulation_point(suspect[0])
    path = heap.root_path(point)
    passed = [path.first, *(step.target for step in path.references[:MAX_OWNER_DEPTH])] if path else []
    queue, storage, owner = _queue_among(passed), passed[-MAX_STORAGE_DEPTH:], static_owner(path)
    owners = (
        pool
        for pool in pools
        if pool.queue == queue or ((pool.is_scheduled or not pool.lists_tasks) and pool.queue in storage)
    )
    subject = FINALIZER_QUEUE if path and path.root.detail == FINALIZER_QUEUE else next(owners, point)
    under, collection = f" under {owner}" if owner else "", queue or point
    if len(suspect) > 1:
        objects = counted(len(suspect), f"{suspect[0].class_name} object")
        container = sentence("{}, the largest{}" if owner else "{}", objects, under)
    else:
        outer = heap.dominator(collection) if collection.java_class.is_array else None
        container = sentence("a {}{}", object_data(outer if outer and not outer.mirrored_class else collection), under)
    retained = heap.retained(suspect).bytes
    return Holder(suspect[0], len(suspect), retained, point, path and kept_by(dump, path), container, queue, subject)


def kept_by(dump: "DumpReader", path: RootPath) -> KeptBy:
    root, steps, start = path.root, path.references, object_data(path.first)
    if root.thread:
        local = f"a local of {root.frame.method.full_name} in " if root.frame else ""
        name = thread_data(root.thread)
        start = Data(f"{local}thread {name.text}", f"{local}{name}")
    elif root.kind == "inferred":
        start = sentence("an inferred root ({}): {}", root.detail, start)
    if len(steps) > 2 * SHOWN_STEPS:
        labels = [*(step.via for step in steps[:SHOWN_STEPS]), "...", *(step.via for step in steps[-SHOWN_STEPS:])]
    else:
        labels = [step.via for step in steps]
    text = sentence("{} -> {} ({})", start, " -> ".join(labels), object_data(steps[-1].target)) if steps else start
    passed = {path.first.address, *(step.target.address for step in steps[: 2 * SHOWN_STEPS])}
    known = dump.vm.threads.all() if dump.vm.has(Service.THREADS) else ()
    # A thread that only has another's Thread object, as in a join, is not the one that keeps it.
    threads: list[JavaThread | None] = [thread for thread in known if thread.object in passed]
    threads = threads or [root.thread]
    is_spare = any(map(FREE_OBJECTS.match, labels))
    return KeptBy(text, static_owner(path), list(filter(None, threads)), _owners(path), is_spare)


def _owners(path: RootPath) -> list[str]:
    """Return the classes on a path from its end up to its last static field, and that of a frame that it starts in."""
    names = []
    for each in reversed([path.first, *(step.target for step in path.references[:MAX_OWNER_DEPTH])]):
        if each.mirrored_class:
            names.append(each.mirrored_class.name)
            break
        kind = each.java_class
        is_part = kind.is_array or is_collection(kind) or kind.name.partition("$")[0] in HUBS or LINKS.search(kind.name)
        if not kind.is_array and (is_own(kind.name) or not is_part):
            names.append(kind.name.partition("$$Lambda")[0])
    else:
        if path.root.frame and is_own(path.root.frame.method.class_name):
            names.append(path.root.frame.method.class_name.partition("$$Lambda")[0])
    names = list(dict.fromkeys(names))
    # Of the library's classes, the outermost is the one that the program knows.
    own, others = [name for name in names if is_own(name)], [name for name in names if not is_own(name)]
    kept = {*own[:MAX_OWNERS], *others[:1], *others[-1:]}
    return [name for name in names if name in kept]


def static_owner(path: RootPath | None) -> str | None:
    """Return the last static field near the start of the path, as `Class.field`, or as `Class` if it has no name."""
    steps = path.references[:MAX_OWNER_DEPTH] if path else ()
    statics = [step for step in steps if step.via.startswith(("static ", CLASS_FIELD_LABEL))]
    named = statics[-1].holder.mirrored_class if statics else None
    if named and statics[-1].via == CLASS_FIELD_LABEL:
        return named.name
    return f"{named.name}.{statics[-1].via.removeprefix('static ')}" if named else None


def main_classes(contents: Mapping[Group, Total]) -> list[str]:
    """Return the classes that make up a histogram. The program's own come first, as arrays are usually their parts."""
    most = max((total.objects for total in contents.values()), default=0)
    by_count = sorted(contents, key=lambda group: -contents[group].objects)
    own = [group.name for group in by_count if is_own(group.name) and contents[group].objects * 20 >= most]
    names = [*own[:3], *(group.name for group in list(contents)[:2])]
    return list(dict.fromkeys("".join(name.partition("$$Lambda")[:2]) for name in names))


def contents_text(contents: Mapping[Group, Total]) -> str:
    """Return the largest classes of a histogram, in words."""
    largest = list(contents.items())[:3]
    return ", ".join(f"{total.objects:,} {name} ({size_text(total.bytes)})" for (name, _), total in largest)


def is_own(name: str) -> bool:
    """Return whether a class is the program's. One in no package is, unless it is an array."""
    return not name.startswith(PLATFORM + CONTAINERS) and ("." in name or not name.endswith("[]"))


def _queue_among(passed: Sequence[JavaObject]) -> JavaObject | None:
    """Return the queue that the path's end is, or is a part of. A stale word may split its nodes among holders."""
    queue = None
    for step in reversed(passed):
        if is_queue(step.java_class):
            queue = step  # It may be only the storage of another.
        elif queue or not (step.java_class.is_array or step.class_name.endswith("Node")):
            break
    return queue

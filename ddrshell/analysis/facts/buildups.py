"""The elements that accumulate under a holder, and the program's nearest field that owns them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from ddrshell.analysis.facts.bounds import Bound, bound_of
from ddrshell.analysis.facts.data import Data, object_data, sentence
from ddrshell.analysis.facts.field_uses import MethodUse, place_text, uses_of
from ddrshell.analysis.facts.flaws import Flaw, flaw_of
from ddrshell.analysis.facts.holders import HUBS, LINKS, MAX_OWNER_DEPTH, KeptBy, is_own, kept_by
from ddrshell.analysis.facts.reader import DumpReader
from ddrshell.analysis.heap.object_sets import ObjectSet
from ddrshell.analysis.heap.queries import Heap, Reference, RootPath
from ddrshell.analysis.heap.strength import Strength
from ddrshell.analysis.heap.totals import Group, Total
from ddrshell.javalib.collections import WRAPPERS, is_collection, stated_size
from ddrshell.javalib.frames import relevant_frame
from ddrshell.model.classes import JavaField
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import JavaThread

FEW = 8  # objects: if so few keep half of a buildup, each is a buildup and not an element
LARGE = 1000  # objects, that one of those few must keep
LEAST_INNER = 200  # objects, that an element keeps if it may be what grows
LARGEST = 50  # members, which stand for all if they keep half
SAMPLE_SIZE = 100  # members
MAX_DESCENTS = 6
MAX_SEARCHED = 24  # objects under one member, and references from each
MAX_SHARERS = 4  # other objects that refer to an element
LEAST_PART = 20  # A collection with under a twentieth as many members as there are elements only leads to them.
SYNTHETIC = re.compile(r"(this|val|arg)\$")
IMMUTABLE = re.compile(r"^(java\.util|com\.google\.common\.collect)\.\w*Immutable")
UNMODIFIABLE = "java.util.Collections$Unmodifiable"
MAX_THREADS = 200  # holders of one class whose threads are looked up
# The values of `state` that mean cancelled (FutureTask.java and TimerTask.java, JDK 7 to 25).
CANCELLED = {"java.util.concurrent.FutureTask": (4, 5, 6), "java.util.TimerTask": (3,)}


class Buildup(NamedTuple):
    element: str  # the class that accumulates
    instances: int  # of that class, under the holder
    container: Data  # what has them, in words
    owner: JavaObject  # the object that those words name
    path: KeptBy  # to that object
    field: str | None = None  # the nearest that is not the library's, as `Class.field`
    added_at: Sequence[str] = ()  # the lines that add to that field
    is_removed_from: bool | None = None  # by any method of its source file; None if that is unknown
    local_of: str | None = None  # the frame, if only a running method keeps it
    shared_with: Sequence[str] = ()  # the fields of other collections that have the same elements
    is_thread_local: bool = False
    is_chain: bool = False  # Each element refers to the next.
    cancelled: float = 0  # the share of the elements that are cancelled tasks
    bound: Bound | None = None
    is_history: bool = False  # The method that adds to it also trims it.
    uses: Sequence[MethodUse] | None = None  # of the field, if it has a collection and the dump has code
    frozen: str | None = None  # why nothing can be added
    flaw: Flaw | None = None
    parts: Sequence[str] = ()  # the program's other classes between the collection and an element
    example: JavaObject | None = None  # one of the elements
    inner: "Buildup | None" = None  # what that one has very many of


def buildup_of(dump: DumpReader, suspect: ObjectSet, contents: Mapping[Group, Total]) -> Buildup | None:
    """Return what accumulates under a holder that retains these contents, or None if no root leads there."""
    found = _buildup(dump, suspect, contents)
    if found is None or found.example is None or dump.heap.retained(found.example).objects < LEAST_INNER:
        return found
    inner = _buildup(dump, dump.heap.select([found.example]), dump.heap.retained_classes(found.example))
    if inner is None or inner.element == found.element:
        return found
    return found._replace(inner=inner, flaw=found.flaw or inner.flaw)


def _buildup(dump: DumpReader, suspect: ObjectSet, contents: Mapping[Group, Total]) -> Buildup | None:
    heap, counts = dump.heap, Counter[str]()
    for group, total in contents.items():
        counts[group.name] += total.objects
    members = _members(heap, suspect)
    elements, weights = dict[str, list[JavaObject]](), Counter[str]()
    for member in members:
        element = _element(heap, member, counts)
        elements.setdefault(element.class_name, []).append(element)
        weights[element.class_name] += heap.retained(member).bytes
    name = weights.most_common(1)[0][0]
    if name.endswith("[]"):  # A table may have both the program's objects and their arrays.
        name = next(
            (each for each in elements if is_own(each) and len(elements[each]) >= len(elements[name]) / 2), name
        )
    example = elements[name][len(elements[name]) // 2]
    path = heap.root_path(example)
    if path is None:
        return None
    if members == [example] and example.java_class.is_array:  # One array is what is large.
        steps, collection = list(path.references[:MAX_OWNER_DEPTH]), None
    else:
        steps, collection = _to_collection(dump, path, name, counts[name])
    at, field = _own_field(steps, name)
    is_chain = not collection and any(step.holder.class_name == name for step in path.references[-1:])
    if collection:
        owner = collection
    elif field and (is_chain or not is_collection(steps[at].target.java_class)):
        steps, owner = steps[: at + 1], steps[at].target
    else:
        owner = steps[-1].holder if steps else example
        steps = steps[:-1]
    kept = kept_by(dump, path._replace(references=steps))
    if len(suspect) > 1:
        kept = kept._replace(threads=list(dict.fromkeys([*kept.threads, *_threads_of(dump, suspect)])))
    # What is done with a field that only leads there says nothing of the buildup.
    direct = field if field and path.references[at].target == owner else None
    is_nested = field is not None and is_collection(path.references[at].target.java_class)
    outer_uses = uses_of(dump.vm, field) if field and (direct or is_nested) else None
    uses = outer_uses if direct else None
    passed = [path.first, *(step.target for step in path.references[:MAX_OWNER_DEPTH])]
    is_thread_local = any(step.via == ".threadLocals" for step in steps)
    local_of = None if any(each.java_class.extends("java.lang.Thread") for each in passed) else _local_of(dump, path)
    container = _container(owner, field, kept, is_chain, direct is not None)
    if not field and (is_thread_local or local_of):
        container = sentence("{} in {}", container, "a thread-local" if is_thread_local else f"a call of {local_of}")
    return Buildup(
        "".join(name.partition("$$Lambda")[:2]),
        counts[name],
        container,
        owner,
        kept,
        _name(field) if field else None,
        [use.adds_at for use in uses or () if use.adds_at],
        any(use.removes for use in uses) if uses and any(use.adds_at for use in uses) else None,
        local_of,
        _sharers(dump, example, collection, counts[name]) if len(suspect) > FEW else (),
        is_thread_local,
        is_chain,
        sum(map(_is_cancelled, members)) / len(members),
        bound_of(dump, [each for each in passed[at:] if each.class_name != name], collection, direct, uses),
        any(use.adds and use.trims for use in uses or ()),
        outer_uses,
        _frozen(heap, passed[at:], field, name),
        flaw_of(heap, passed, elements[name]),
        list(dict.fromkeys(each.class_name for each in passed[len(steps) :] if _is_part(each, counts))),
        example,
    )


def _is_part(obj: JavaObject, counts: Mapping[str, int]) -> bool:
    name = obj.class_name
    return is_own(name) and not obj.java_class.is_array and "$$Lambda" not in name and counts.get(name, 0) > 1


def _threads_of(dump: DumpReader, holders: ObjectSet) -> list[JavaThread]:
    """Return the threads that each have one of these holders to themselves, or are one."""
    if not dump.vm.has(Service.THREADS):
        return []
    by_object, threads = {thread.object: thread for thread in dump.vm.threads.platform()}, []
    least = dump.heap.retained(holders[0]).bytes / LEAST_PART
    for holder in takewhile(lambda each: dump.heap.retained(each).bytes >= least, holders[:MAX_THREADS]):
        path = dump.heap.root_path(holder)
        threads.append(by_object.get(holder.address) or (path.root.thread if path else None))
    return list(filter(None, threads))


def _frozen(heap: Heap, passed: Sequence[JavaObject], field: JavaField | None, element: str) -> str | None:
    """Return why nothing can be added on the way from the object that has the field down to an element."""
    between = list(takewhile(lambda each: each.class_name != element, passed[1:]))
    collections = [each for each in between if is_collection(each.java_class)]
    if not field or not between:
        return None
    if not collections:
        is_fixed = field.is_final and all(each.java_class.is_array for each in between)
        # A ring or a table of chains is added to, though its array stays the same.
        return "it is a table of primitives in a final field" if is_fixed and element.endswith("[]") else None
    if all(IMMUTABLE.search(each.class_name) for each in collections):
        return "it is immutable"
    view, *behind = collections
    if view.class_name.startswith(UNMODIFIABLE) and len(behind) == 1 and heap.dominator(behind[0]) == view:
        return "it is reached only through an unmodifiable view"
    return None


def _members(heap: Heap, suspect: ObjectSet) -> Sequence[JavaObject]:
    """Return some of the many objects over which the holder's memory is spread."""
    members, point = suspect, None
    for _ in range(MAX_DESCENTS):
        largest = members[0]
        # Each thread or connection may have a collection of its own.
        only_holds = is_collection(largest.java_class) or largest.java_class.extends("java.lang.Thread")
        is_one_of_many = not point and only_holds and heap.retained(largest).objects >= LEAST_INNER
        if 2 * heap.retained(members[:FEW]).bytes < heap.retained(members).bytes and not is_one_of_many:
            break
        if point and (largest.class_name == point.class_name or heap.retained(largest).objects < LARGE):
            break
        point = heap.accumulation_point(largest)
        below = heap.dominated(point)
        if 2 * heap.retained(below).bytes < heap.retained(point).bytes:  # It is itself what is large.
            return [point]
        members = below
    are_uneven = 2 * heap.retained(members[:LARGEST]).bytes >= heap.retained(members).bytes
    return list(members[:LARGEST] if are_uneven else members.sample(SAMPLE_SIZE))


def _element(heap: Heap, member: JavaObject, counts: Mapping[str, int]) -> JavaObject:
    """Return the largest of the program's objects that a member wraps; or else of those that are no mere links."""
    reached, own = [member], []
    for each in islice(reached, MAX_SEARCHED):
        if is_own(each.class_name) and not each.java_class.is_array and "$$Lambda" not in each.class_name:
            own.append(each)
        elif not any(map(each.java_class.extends, HUBS)) and not _is_long(each):
            strong = (step.target for step in heap.referents(each)[:MAX_SEARCHED] if step.strength == Strength.STRONG)
            reached += [target for target in strong if counts.get(target.class_name, 0) > 1 and target not in reached]
    others = [each for each in reached if not LINKS.search(each.class_name)]
    return max(own or others or [member], key=lambda each: heap.retained(each).bytes)


def _is_long(obj: JavaObject) -> bool:
    return obj.java_class.is_array and obj.array_length > SAMPLE_SIZE


def _to_collection(
    dump: DumpReader, path: RootPath, element: str, instances: int
) -> tuple[list[Reference], JavaObject | None]:
    """Return the path as far as the largest collection on it, and that; or the path's start, if it has none."""
    steps = list(path.references[:MAX_OWNER_DEPTH])
    if not dump.vm.has(Service.FIELDS):
        return steps, None
    passed = [path.first, *(step.target for step in steps)]
    sizes = [(_size(each) or 0) if is_collection(each.java_class) else 0 for each in passed]
    at = sizes.index(max(sizes))
    if sizes[at] * LEAST_PART >= instances and sizes[at] > 1:
        return steps[:at], passed[at]
    first = next((at for at, step in enumerate(steps) if step.target.class_name == element), len(steps))
    steps = steps[: first + 1]
    # Some keep no count, and the nearest is then the likeliest.
    near = [at for at, each in enumerate(passed[: first + 1]) if is_collection(each.java_class)]
    if near and near[-1] > _own_field(steps, element)[0] and _size(passed[near[-1]]) is None:
        return steps[: near[-1]], passed[near[-1]]
    return steps, None


def _size(collection: JavaObject) -> int | None:
    """Return a collection's stated size. A wrapper of its own kind counts as empty, as they may be what accumulates."""
    link = next(filter(collection.has_field, WRAPPERS.get(collection.class_name, "").split()), None)
    inner = collection.expect(link) if link else None
    if isinstance(inner, JavaObject) and inner.java_class is collection.java_class:
        return 0
    return stated_size(collection)


def _own_field(steps: Sequence[Reference], element: str) -> tuple[int, JavaField | None]:
    """Return the last step through a field that the program declares, other than a link of a chain; and that field."""
    for at, (holder, via, _, target) in reversed(list(enumerate(steps))):
        if not holder.java_class.has(Service.FIELDS) or holder.class_name in (element, target.class_name):
            continue
        mirrored = holder.mirrored_class if via.startswith("static ") else None
        name = via.removeprefix("static ").removeprefix(".")
        field = mirrored.static_field(name) if mirrored else holder.java_class.instance_field(name)
        if field and is_own(field.declared_in.name) and not SYNTHETIC.match(name):
            return at, field
    return 0, None


def _name(field: JavaField) -> str:
    return f"{field.declared_in.name}.{field.name}"


def _container(owner: JavaObject, field: JavaField | None, path: KeptBy, is_chain: bool, is_direct: bool) -> Data:
    what = sentence("a chain of {}" if is_chain else "a {}", object_data(owner))
    if field and _name(field) != path.owner:
        return sentence("{} in {}" if is_direct else "{} under {}", what, _name(field))
    return sentence("{} under {}", what, path.owner) if path.owner else what


def _local_of(dump: DumpReader, path: RootPath) -> str | None:
    thread, frame = path.root.thread, path.root.frame
    if thread is None or frame is None:
        return None
    frames = dump.vm.threads.frames(thread)
    frame = relevant_frame(frames[frames.index(frame) :] if frame in frames else [frame]) or frame
    return place_text(frame.method, frame.line)


def _sharers(dump: DumpReader, example: JavaObject, collection: JavaObject | None, instances: int) -> list[str]:
    names = []
    for referrer in dump.heap.referrers(example, live=True)[:MAX_SHARERS]:
        if referrer.strength == Strength.STRONG and (path := dump.heap.root_path(referrer.holder)):
            steps, other = _to_collection(dump, path, example.class_name, instances)
            _, field = _own_field(steps, example.class_name)
            if other and other != collection and field:
                names.append(_name(field))
    return list(dict.fromkeys(names))


def _is_cancelled(task: JavaObject) -> bool:
    if not task.java_class.has(Service.FIELDS):
        return False
    return any(task.field_of(owner, "state") in states for owner, states in CANCELLED.items())

"""Class metadata that has reached its limit."""

from collections import Counter
from collections.abc import Iterator

from ddrshell.api import Case, Cited, Finding, Measure, MemoryArea, Rank, Service, Unsupported, counted, size_text

NEEDS = ("areas", "class_memory", "out_of_memory")
TIGHT = 0.9  # of the limit
OPTIONS = {
    "metaspace": "-XX:MaxMetaspaceSize",
    "class space": "-XX:CompressedClassSpaceSize",
    "permanent generation": "-XX:MaxPermSize",
}
MINOR = 0.05  # of what the largest kind of loader takes
GENERATED = 200  # classes whose names differ only in numbers, which nobody wrote by hand
INFERRED = "the dump does not name the area, but the thread was defining a class and the heap has room"


def findings(case: Case) -> Iterator[Finding]:
    facts = case.facts
    exhausted = next(filter(facts.ran_out_of, OPTIONS), None)
    if exhausted and exhausted not in facts.areas:
        yield _finding(case, MemoryArea(exhausted, option=OPTIONS[exhausted]))
        return
    if facts.class_memory is None and facts.areas.keys().isdisjoint(OPTIONS):
        raise Unsupported("the dump does not tell how much the metaspace holds")
    for area in filter(None, map(facts.areas.get, OPTIONS)):
        if facts.ran_out_of(area.name) or (area.fill or 0) >= TIGHT:
            yield _finding(case, area)
            return


def _finding(case: Case, area: MemoryArea) -> Finding:
    """Return the finding for a full area. Where the dump has no sizes, loaders are weighed by their classes."""
    facts, memory = case.facts, case.facts.class_memory
    error = facts.out_of_memory if facts.ran_out_of(area.name) else None
    sizes, loaders, classes = Counter[str](), Counter[str](), Counter[str]()
    has_loaders = facts.has(Service.CLASSES) or facts.has(Service.CLASS_NAMES)
    for group in facts.loader_groups if has_loaders else ():
        loaders[group.name] += len(group.loaders)
        for loader, defined in group.loaders.items():
            classes[group.name] += defined
            sizes[group.name] += memory.get(loader.address, 0) if memory else defined
    shares = []
    largest = [(kind, size) for kind, size in sizes.most_common(3) if size >= MINOR * max(sizes.values())]
    for kind, size in largest:
        what = f"of class {kind}, with {counted(classes[kind], 'class', 'classes')}"
        shares.append(Measure(loaders[kind], "loader", f"{what} in {size_text(size)}" if memory else what))
    limit = f"its limit of {size_text(area.limit)}" if area.limit else "what the system would give"
    state = ("run out" if area.committed is None else f"run out at {limit}") if error else f"nearly reached {limit}"
    most = f"; apart from the JDK's own, most is taken by {shares[0]}" if shares else ""
    is_inferred = error is not None and not memory and facts.trigger.message is None
    evidence: list[Cited | Measure | str] = [*shares[1:]]
    groups = facts.loader_groups if largest else ()
    families = [group.alike for group in groups if group.alike and group.name == largest[0][0]]
    example, generated = max(families, key=lambda family: family[1], default=("", 0))
    if generated >= GENERATED:
        evidence.append(f"{generated:,} of its classes are named like {example}")
    if error and error.thread:
        evidence.append(f"{case.thread(error.thread)} ran out at {case.place(error.thread)}")
    if memory:
        evidence.append(Measure(memory.get(0, 0), "byte", "taken by the boot loader"))
    elif is_inferred:
        evidence.append(INFERRED)
    elif area.committed:
        evidence.append(Cited(Measure(area.committed, "byte", "is committed for classes"), area.dump_line))
    defining = facts.own_frames(error.thread) if error and error.thread and error.thread in facts.frames else []
    grouped = "!classloaders --group --heap" if facts.has(Service.HEAP) else "!classloaders --group"
    otherwise = f"raise {area.option}" if area.option else "give the process more memory"
    remedy = f"If loaders or generated classes accumulate, find what keeps them. Otherwise {otherwise}."
    if generated >= GENERATED and loaders[largest[0][0]] * GENERATED <= generated:
        remedy = "A class lives as long as its loader: generate each class once and reuse it, not one for each use."
    return Finding(
        "metaspace",
        f"The {area.name} has {'most likely run out' if is_inferred else state}{most}.",
        evidence,
        remedy,
        [grouped, "!memory"] if has_loaders else ["!memory"],
        [error.thread] if error and error.thread else (),
        [*(kind for kind, _ in largest[:2]), *(frame.method.class_name for frame in defining[:2])],
        Rank.FATAL if error else Rank.CAUSE,
        area.fill or 1,
        subject=area.name,
    )

"""Class metadata that has reached its limit."""

from collections import Counter
from collections.abc import Iterator

from ddrshell.api import Case, Finding, MemoryArea, OutOfMemory, Rank, counted, size_text

from .._loaders import class_memory, classes_by_loader

TIGHT = 0.9
INFERRED = "the dump does not name the area, but the thread was defining a class and the heap has room"


def findings(case: Case) -> Iterator[Finding]:
    health = case.session.health
    error = health.out_of_memory()
    if error and error.area == "metaspace" and class_memory(case.session) is None:
        yield _finding(case, MemoryArea(error.area, option="-XX:MaxMetaspaceSize"), error)
        return
    for area in filter(None, [health.known_area("metaspace"), health.area("class space")]):
        failure = error if error and error.area == area.name else None
        if failure or (area.fill or 0) >= TIGHT:
            yield _finding(case, area, failure)
            return


def _finding(case: Case, area: MemoryArea, error: OutOfMemory | None) -> Finding:
    """Where the dump has no sizes, loaders are weighed by their classes."""
    sizes, loaders, classes = Counter[str](), Counter[str](), Counter[str]()
    memory = class_memory(case.session)
    for loader, defined in classes_by_loader(case.session).items():
        kind = loader.java_class.name
        sizes[kind] += memory.get(loader, 0) if memory else len(defined)
        loaders[kind], classes[kind] = loaders[kind] + 1, classes[kind] + len(defined)
    shares = [
        f"{counted(loaders[kind], 'loader')} of class {kind}, with {counted(classes[kind], 'class', 'classes')}"
        + (f" in {size_text(size)}" if memory else "")
        for kind, size in sizes.most_common(3)
    ]
    limit = f"its limit of {size_text(area.limit)}" if area.limit else "what the system would give"
    state = f"{'run out at' if error else 'nearly reached'} {limit}" if memory else "most likely run out"
    basis = f"the boot loader has {size_text(memory.get(None, 0))}" if memory else INFERRED
    return Finding(
        "metaspace",
        f"The {area.name} has {state}"
        + (f"; apart from the JDK's own, most is taken by {shares[0]}." if shares else "."),
        [*shares[1:], basis],
        f"If loaders or generated classes pile up, find what keeps them. Otherwise raise {area.option}.",
        ["!classloaders --group --heap", "!memory"],
        [error.thread] if error and error.thread else (),
        [kind for kind, _ in sizes.most_common(2)],
        Rank.FATAL if error else Rank.CAUSE,
        1,
    )

"""Class metadata that has reached its limit."""

from collections import Counter
from collections.abc import Iterator

from ddrshell.api import Case, Finding, Rank, counted, size_text

from .._loaders import classes_by_loader

TIGHT = 0.9


def findings(case: Case) -> Iterator[Finding]:
    health = case.session.health
    error = health.out_of_memory()
    for area in filter(None, map(health.area, ("metaspace", "class space"))):
        has_failed = bool(error and error.area == area.name)
        if not has_failed and not (area.limit and (area.committed or 0) >= TIGHT * area.limit):
            continue
        sizes, loaders, classes = Counter[str](), Counter[str](), Counter[str]()
        memory = health.class_memory()
        for loader, defined in classes_by_loader(case.session).items():
            kind = loader.java_class.name
            sizes[kind] += memory[loader].committed if loader in memory else 0
            loaders[kind], classes[kind] = loaders[kind] + 1, classes[kind] + len(defined)
        shares = [
            f"{counted(loaders[kind], 'loader')} of class {kind}, with {counted(classes[kind], 'class', 'classes')} "
            f"in {size_text(size)}"
            for kind, size in sizes.most_common(3)
        ]
        limit = f" its limit of {size_text(area.limit)}" if area.limit else " what the system would give"
        yield Finding(
            "metaspace",
            f"The {area.name} has {'run out at' if has_failed else 'nearly reached'}{limit}"
            + (f"; apart from the JDK's own, most is taken by {shares[0]}." if shares else "."),
            [*shares[1:], f"the boot loader has {size_text(memory[None].committed)}"],
            f"If loaders or generated classes pile up, find what keeps them. Otherwise raise {area.option}.",
            ["!classloaders --group --heap", "!memory"],
            [error.thread] if error and error.thread and has_failed else (),
            [kind for kind, _ in sizes.most_common(2)],
            Rank.FATAL if has_failed else Rank.CAUSE,
            1,
        )
        return

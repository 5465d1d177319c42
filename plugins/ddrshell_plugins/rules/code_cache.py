"""A code cache with no room left."""

from collections.abc import Iterator

from ddrshell.api import Case, Cited, Finding, Measure, Service, Unsupported, size_text

NEEDS = ("code_cache",)


def findings(case: Case) -> Iterator[Finding]:
    area = case.facts.code_cache
    if area is None and not case.facts.has(Service.PROCESS):
        raise Unsupported("the dump does not tell how full the code cache is")
    if area and area.exhausted:
        limit = f" at {size_text(area.limit)}" if area.limit else ""
        yield Finding(
            "code_cache",
            f"The code cache is full{limit}, so methods that are not yet compiled stay in the interpreter.",
            [Cited(Measure(area.used, "byte", "of it is in use"), area.dump_line)]
            if area.dump_line and area.used
            else [],
            remedy=f"Raise {area.option}, and leave the flushing of old code on.",
            next=["!memory"],
            weight=area.fill or 1,
            subject=area.name,
        )

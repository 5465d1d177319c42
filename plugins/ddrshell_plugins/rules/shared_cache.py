"""An OpenJ9 shared class cache with no room left. It slows the start of JVMs, and does this one no harm."""

from collections.abc import Iterator

from ddrshell.api import Case, Cited, Finding, Measure, Rank, Service, size_text

NEEDS = ("shared_cache",)


def findings(case: Case) -> Iterator[Finding]:
    areas = case.facts.shared_cache
    for area in (area for area in areas if area.exhausted):
        limit = f" at {size_text(area.limit)}" if area.limit is not None else ""
        if area is areas[0]:
            summary = f"The shared class cache is full{limit}, so JVMs load and compile for themselves what it lacks."
            remedy = f"Raise {area.option}. A cache keeps its size, so destroy it first, or add a layer."
        else:
            summary = f"The shared class cache has reached its limit for {area.name}{limit}, and takes no more."
            remedy = f"Raise {area.option}, if JVMs start or warm up too slowly."
        evidence = [] if area.used is None else [Cited(Measure(area.used, "byte", "is in use"), area.dump_line)]
        commands = ["!shrc stats"] if case.facts.has(Service.SHARED_CACHE) else []
        yield Finding("shared_cache", summary, evidence, remedy, commands, rank=Rank.OBSERVATION, subject=area.name)
        if area is areas[0]:  # Then its parts are full too.
            return

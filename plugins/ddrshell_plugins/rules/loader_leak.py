"""Class loaders that should have been unloaded, and what keeps them."""

from collections.abc import Iterator, Sequence

from ddrshell.api import Case, Finding, JavaObject, Measure, Pointer, Rank, Service, counted, sentence, size_text
from ddrshell.api.facts import FILLING, LoaderGroup

NEEDS = ("out_of_memory",)
LEAST_STOPPED = 3  # unless they were a server's applications
LEAST_COPIES = 5
LEAST_LOADERS = 500
LEAST_LISTED_COPIES = 50  # where the dump does not tell which loaders belong to a server's applications
HARMFUL_SHARE = 0.05  # of the heap's limit or the metaspace's; libraries keep a few small copies on purpose
HARMFUL_BYTES = 32 << 20  # of heap and metaspace together, whatever the limits
OF_REFLECTION = "DelegatingClassLoader"  # The class library makes one for each method that is often invoked.


def findings(case: Case) -> Iterator[Finding]:
    if not case.facts.has(Service.HEAP) and case.facts.has(Service.CLASS_NAMES) and case.facts.ran_out_of("heap"):
        yield from _listed(case)
        return
    for group in case.facts.live_loader_groups:
        if len(group.stopped) >= (1 if group.are_applications else LEAST_STOPPED):
            yield _finding(case, group, group.stopped, "stopped")
        elif not group.are_applications and not group.name.endswith(OF_REFLECTION):
            if group.repeated and len(group.loaders) >= LEAST_COPIES:
                yield _finding(case, group, list(group.loaders), f"each with its own copy of {group.repeated}")
            elif len(group.loaders) >= LEAST_LOADERS:
                yield _finding(case, group, list(group.loaders), "each with classes of its own")


def _listed(case: Case) -> Iterator[Finding]:
    """Yield the groups that a javacore lists. The VM has just unloaded all that it could, so these are alive."""
    for group in case.facts.loader_groups:
        least = LEAST_LISTED_COPIES if group.repeated else LEAST_LOADERS
        if len(group.loaders) >= least and not group.name.endswith(OF_REFLECTION):
            why = f"its own copy of {group.repeated}" if group.repeated else "classes of its own"
            yield Finding(
                "loader_leak",
                f"{counted(len(group.loaders), 'class loader')} ({group.name}), each with {why}, outlived the "
                f"collection before the heap ran out, with {counted(sum(group.loaders.values()), 'class', 'classes')}.",
                ["the dump does not tell how much of the heap they keep"],
                "A heap dump or a core shows what keeps them.",
                ["!classloaders --group"],
                classes=[group.name, *filter(None, [group.repeated])],
            )


def _finding(case: Case, group: LoaderGroup, loaders: Sequence[JavaObject], why: str) -> Finding:
    facts, memory = case.facts, case.facts.class_memory
    retained, paths, other_paths, _ = facts.loader_retention(*loaders)
    classes = counted(sum(group.loaders[loader] for loader in loaders), "class", "classes")
    metaspace = f", {size_text(sum(memory.get(each.address, 0) for each in loaders))} of metaspace" if memory else ""
    evidence = [Measure(count, "object", sentence("kept by {}", path.text)) for count, path in paths]
    if other_paths:
        evidence.append(Measure(other_paths, "other path", "not shown"))
    rank = Rank.ROOT_CAUSE if facts.heap_share(retained) >= FILLING and facts.out_of_memory else Rank.CAUSE
    # Undeployed code that is still alive is never wanted, and each deployment adds to it.
    if why != "stopped" and not _is_harmful(case, loaders, retained):
        rank = Rank.OBSERVATION
    return Finding(
        "loader_leak",
        f"{counted(len(loaders), 'class loader')} ({group.name}), {why}, {'is' if len(loaders) == 1 else 'are'} "
        f"still alive, with {classes}{metaspace} and {size_text(retained)} of heap.",
        evidence,
        "If their code was undeployed, cut each path: stop its threads, and remove its thread-locals and listeners.",
        ["!classloaders --group --heap", Pointer(loaders[0].address, "!classloaders --pins")],
        [thread for _, path in paths for thread in path.threads],
        [group.name, *filter(None, [group.repeated]), *(name for _, path in paths for name in path.classes)],
        rank,
        facts.heap_share(retained),
        # The loaders may be most of what such a holder keeps.
        explains=[each.holder.subject for each in facts.accumulations if 2 * retained >= each.holder.retained],
    )


def _is_harmful(case: Case, loaders: Sequence[JavaObject], retained: int) -> bool:
    """Return whether they are very many, or take a part that matters of the heap or of the metaspace."""
    facts, memory = case.facts, case.facts.class_memory or {}
    metadata = sum(memory.get(each.address, 0) for each in loaders)
    if len(loaders) >= LEAST_LOADERS or retained + metadata >= HARMFUL_BYTES:
        return True
    area = facts.areas.get("metaspace") if memory else None
    if area and area.limit and metadata >= HARMFUL_SHARE * area.limit:
        return True
    return facts.heap_share(retained) >= HARMFUL_SHARE or (not memory and facts.ran_out_of("metaspace"))

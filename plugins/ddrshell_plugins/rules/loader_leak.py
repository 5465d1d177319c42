"""Class loaders that should have been unloaded, and what keeps them."""

from collections.abc import Iterator

from ddrshell.api import Case, Finding, JavaObject, Pointer, Rank, counted, size_text

from .._loaders import TOMCAT_LOADER, LoaderGroup, class_memory, classes_by_loader, grouped, is_stopped
from .._piles import FILLING, heap_share, path_text, threads_on

NEEDS_HEAP = True  # A dead loader stays listed until a collection unloads it.
LEAST_STOPPED, LEAST_COPIES, LEAST_LOADERS, SHOWN_PINS = 3, 5, 500, 4
OF_REFLECTION = "DelegatingClassLoader"  # The class library makes one for each method that is often invoked.


def findings(case: Case) -> Iterator[Finding]:
    defined = classes_by_loader(case.session)
    live = {loader: defined[loader] for loader in case.session.heap.select(defined)}
    for group in grouped(live):
        states = {loader: is_stopped(loader) for loader in group.loaders}
        stopped = [loader for loader, state in states.items() if state]
        is_webapp = next(iter(states)).java_class.extends(TOMCAT_LOADER)
        if len(stopped) >= (1 if is_webapp else LEAST_STOPPED):
            yield _finding(case, group, stopped, "stopped")
        elif not is_webapp and not group.name.endswith(OF_REFLECTION):
            if group.repeated and len(states) >= LEAST_COPIES:
                yield _finding(case, group, list(states), f"each with its own copy of {group.repeated}")
            elif len(states) >= LEAST_LOADERS:
                yield _finding(case, group, list(states), "each with classes of its own")


def _finding(case: Case, group: LoaderGroup, loaders: list[JavaObject], why: str) -> Finding:
    heap, memory = case.session.heap, class_memory(case.session)
    pins, (_, retained) = heap.unloading(loaders)
    classes = sum(len(group.loaders[loader]) for loader in loaders)
    metaspace = f", {size_text(sum(memory.get(loader, 0) for loader in loaders))} of metaspace" if memory else ""
    paths = [(len(pin.targets), pin.example) for pin in pins[:SHOWN_PINS]]
    evidence = [f"{counted(count, 'object')} kept by {path_text(case, path)}" for count, path in paths]
    fills_heap = heap_share(case, retained) >= FILLING and case.session.health.out_of_memory()
    evidence += [f"and {counted(len(pins) - SHOWN_PINS, 'other path')}"] if len(pins) > SHOWN_PINS else []
    return Finding(
        "loader_leak",
        f"{counted(len(loaders), 'class loader')} ({group.name}), {why}, {'is' if len(loaders) == 1 else 'are'} "
        "still alive, with "
        f"{counted(classes, 'class', 'classes')}{metaspace} "
        f"and {size_text(retained)} of heap.",
        evidence,
        "If their code was undeployed, cut each path: stop its threads, and remove its thread-locals and listeners.",
        ["!classloaders --group --heap", Pointer(loaders[0].address, "!classloaders --pins")],
        [thread for _, path in paths for thread in threads_on(case, path)],
        [group.name, *filter(None, [group.repeated])],
        Rank.ROOT_CAUSE if fills_heap else Rank.CAUSE,
        heap_share(case, retained),
    )

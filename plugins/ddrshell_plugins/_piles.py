"""What fills a part of the heap, and the path that keeps it, in the words of a finding."""

from collections.abc import Mapping

from ddrshell.api import Case, Group, JavaObject, JavaThread, RootPath, Strength, Total, size_text

SHOWN_STEPS, MAX_REFERRERS = 4, 20
FILLING = 0.3  # of the heap: a queue or a set of loaders that keeps as much is what fills it
PLATFORM = ("java.", "jdk.", "sun.", "com.sun.", "com.ibm.")


def telling_classes(contents: Mapping[Group, Total]) -> list[str]:
    """The program's own classes first, as the arrays that take most room are usually their parts."""
    most = max((total.objects for total in contents.values()), default=0)
    by_count = sorted(contents, key=lambda group: -contents[group].objects)
    own = [
        group.name
        for group in by_count
        if "." in group.name and not group.name.startswith(PLATFORM) and contents[group].objects * 20 >= most
    ]
    return list(dict.fromkeys([*own[:3], *(group.name for group in list(contents)[:2])]))


def contents_text(contents: Mapping[Group, Total]) -> str:
    largest = list(contents.items())[:3]
    return ", ".join(f"{total.objects:,} {name} ({size_text(total.bytes)})" for (name, _), total in largest)


def path_text(case: Case, path: RootPath) -> str:
    root, steps = path.root, path.references
    start = case.object(path.first)
    if root.thread:
        local = f"a local of {root.frame.method.full_name} in " if root.frame else ""
        start = f"{local}thread {case.thread(root.thread)}"
    if len(steps) > 2 * SHOWN_STEPS:
        labels = [*(step.via for step in steps[:SHOWN_STEPS]), "...", *(step.via for step in steps[-SHOWN_STEPS:])]
    else:
        labels = [step.via for step in steps]
    return " -> ".join([start, *labels]) + (f" ({case.object(steps[-1].target)})" if steps else "")


def lasting_path(case: Case, found: JavaObject) -> RootPath | None:
    """The shortest path often starts in the frame that was just adding to the pile. One from a field says more."""
    heap = case.session.heap
    path = heap.root_path(found)
    if path and path.root.kind == "frame" and len(path.references) <= SHOWN_STEPS:
        for depth, passed in enumerate([path.first, *(step.target for step in path.references)]):
            for step in heap.referrers(passed, live=True)[:MAX_REFERRERS]:
                above = heap.root_path(step.holder) if step.strength == Strength.STRONG else None
                if above and above.root.kind != "frame" and len(above.references) <= MAX_REFERRERS:
                    return above._replace(references=[*above.references, step, *path.references[depth:]])
    return path


def threads_on(case: Case, path: RootPath) -> list[JavaThread]:
    passed = {path.first.address, *(step.target.address for step in path.references[: 2 * SHOWN_STEPS])}
    met = [thread for thread in case.session.threads(virtual=False) if thread.object in passed]
    return list(dict.fromkeys([*filter(None, [path.root.thread]), *met]))


def heap_share(case: Case, size: int) -> float:
    """Of the most that the heap may grow to; if the dump does not tell that, of what is live."""
    return size / (case.session.heap.capacity() or max(case.live, 1))

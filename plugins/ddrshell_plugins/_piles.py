"""What fills a part of the heap, and the path that keeps it, in the words of a finding."""

from collections.abc import Mapping

from ddrshell.api import Case, Group, JavaThread, RootPath, Total, size_text

SHOWN_STEPS = 4  # at each end of a path
MAX_OWNER_DEPTH = 100  # A path may go on through millions of a list's nodes.
FILLING = 0.3  # of the heap: a queue or a set of loaders that keeps as much is what fills it
PLATFORM = ("java.", "jdk.", "sun.", "com.sun.", "com.ibm.")


def telling_classes(contents: Mapping[Group, Total]) -> list[str]:
    """The program's own classes first, as the arrays that take most room are usually their parts."""
    most = max((total.objects for total in contents.values()), default=0)
    by_count = sorted(contents, key=lambda group: -contents[group].objects)
    own = [group.name for group in by_count if _is_own(group.name) and contents[group].objects * 20 >= most]
    return list(dict.fromkeys([*own[:3], *(group.name for group in list(contents)[:2])]))


def _is_own(name: str) -> bool:
    """Return whether a class is the program's. One in no package is, unless it is an array."""
    return not name.startswith(PLATFORM) and ("." in name or not name.endswith("[]"))


def contents_text(contents: Mapping[Group, Total]) -> str:
    largest = list(contents.items())[:3]
    return ", ".join(f"{total.objects:,} {name} ({size_text(total.bytes)})" for (name, _), total in largest)


def path_text(case: Case, path: RootPath) -> str:
    root, steps = path.root, path.references
    start = case.object(path.first)
    if root.thread:
        local = f"a local of {root.frame.method.full_name} in " if root.frame else ""
        start = f"{local}{'thread ' * case.with_data}{case.thread(root.thread)}"
    elif root.kind == "inferred":
        start = f"an inferred root ({root.detail}): {start}"
    if len(steps) > 2 * SHOWN_STEPS:
        labels = [*(step.via for step in steps[:SHOWN_STEPS]), "...", *(step.via for step in steps[-SHOWN_STEPS:])]
    else:
        labels = [step.via for step in steps]
    return " -> ".join([start, *labels]) + (f" ({case.object(steps[-1].target)})" if steps else "")


def static_owner(path: RootPath | None) -> str | None:
    """Return the last static field near the start of the path, as `Class.field`."""
    steps = path.references[:MAX_OWNER_DEPTH] if path else ()
    statics = [step for step in steps if step.via.startswith("static ")]
    named = statics[-1].holder.mirrored_class if statics else None
    return f"{named.name}.{statics[-1].via.removeprefix('static ')}" if named else None


def threads_on(case: Case, path: RootPath) -> list[JavaThread]:
    passed = {path.first.address, *(step.target.address for step in path.references[: 2 * SHOWN_STEPS])}
    met = [thread for thread in case.session.threads() if thread.object in passed]
    return list(dict.fromkeys([*filter(None, [path.root.thread]), *met]))


def heap_share(case: Case, size: int) -> float:
    """Of the most that the heap may grow to; if the dump does not tell that, of what is live."""
    return size / (case.session.heap.capacity() or max(case.live, 1))

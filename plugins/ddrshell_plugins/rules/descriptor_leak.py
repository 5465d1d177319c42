"""Files and sockets that have reached their limit, or that accumulate with nobody to close them."""

from collections.abc import Iterator

from ddrshell.api import Case, Data, Finding, Measure, Rank, Service, counted, object_link, sentence
from ddrshell.api.facts import NEARLY_FULL, DescriptorGroup, Descriptors

NEEDS = ("descriptor_table",)
NOTABLE = 50  # descriptors of one class that serve nobody
NEVER_CLOSED = 100  # that serve nobody, and that no collection will close
USUAL_LIMIT = 1000  # Where the limit is unknown, this many that wait for a collection would reach the lowest in use.
LIMIT_SHARE = 0.25  # of a known limit, for those
SAME_FILE = 500  # descriptors of one path; more than there are threads to read it
SHOWN_GROUPS = 3


def findings(case: Case) -> Iterator[Finding]:
    facts, table = case.facts, case.facts.descriptor_table
    limit = table.limit if table else None
    fill = len(table.links) / limit if table and limit else None
    is_full = (fill or 0) >= NEARLY_FULL
    seen = Descriptors() if is_full and not (case.walks_heap and facts.has(Service.FIELDS)) else facts.descriptors
    is_exhausted = is_full or (fill is None and (seen.refusal is not None or seen.seems_at_limit))
    leaked = [group for group in seen.groups if _is_leak(group, limit, len(facts.frames))]
    unused = [group for group in seen.groups if _unused(group) >= NOTABLE]
    if not (is_exhausted or leaked or unused or seen.refusal):
        return
    main = next(iter(seen.groups if is_exhausted else leaked or unused or seen.groups), None)
    if table and limit:
        summary = f"The process has {len(table.links):,} of its {limit:,} file descriptors open"
    elif seen.refusal:
        summary = "The process ran out of file descriptors"
    elif is_exhausted:
        summary = f"The file descriptors go up to {seen.highest}, where a usual limit stops them"
    else:
        summary = "File descriptors accumulate" if leaked else "File descriptors are left open"
    # What is left may be a few innocent ones, if the owners of the rest have been collected.
    if main and main not in (*leaked, *unused) and 4 * main.size < (len(table.links) if table else seen.highest or 0):
        main = None
    if main and main.size < NOTABLE // 2:
        main = None
    path = facts.path_to(main.example) if main and not main.is_dropped else None
    evidence = list(_evidence(seen))
    if path:
        evidence.append(sentence("one is kept by {}", path.text))
    classes = [main and main.owner_class, path and path.owner and path.owner.rpartition(".")[0]]
    if main and path:
        classes += sorted(name for name in facts.classes_above(main.example) if not name.startswith(("java.", "jdk.")))
    classes.append(seen.refusal and seen.refusal.place_class)
    links = [object_link(each.address) for each in (main and main.example, seen.refusal and seen.refusal.error) if each]
    rank = Rank.CAUSE if leaked else Rank.OBSERVATION
    yield Finding(
        "descriptor_leak",
        f"{summary}: {_group_text(main)}." if main else f"{summary}.",
        evidence,
        _remedy(main, main in (*leaked, *unused)),
        ["!files", *links],
        classes=[name for name in dict.fromkeys(classes) if isinstance(name, str) and name],
        rank=Rank.CAUSE if is_exhausted else rank,
        weight=fill or (1 if is_exhausted else LIMIT_SHARE),
        subject="descriptors",
    )


def _unused(group: DescriptorGroup) -> int:
    return group.size if group.is_dropped else group.peer_closed


def _is_leak(group: DescriptorGroup, limit: int | None, threads: int) -> bool:
    """Return whether a group heads for the limit. Live connections never do, however many they are."""
    if group.is_dropped and group.has_cleaner:
        return group.size >= (limit * LIMIT_SHARE if limit else USUAL_LIMIT)
    if group.kind in ("file", "directory") and group.on_target >= max(SAME_FILE, 2 * threads):
        return True
    return _unused(group) >= NEVER_CLOSED


def _group_text(group: DescriptorGroup) -> str:
    text = (
        f"{group.owner_class} objects have {counted(group.size, 'socket' if group.kind == 'socket' else 'descriptor')}"
    )
    if group.is_dropped:
        return f"{text}, and were dropped without being closed"
    return f"{text}, of which the peer has closed {group.peer_closed:,}" if group.peer_closed else text


def _evidence(seen: Descriptors) -> Iterator[Measure | Data | str]:
    if refusal := seen.refusal:
        place = f", at {refusal.place}" if refusal.place else ""
        yield f"a {refusal.error.class_name} says 'Too many open files'{place}"
    for group in seen.groups[:SHOWN_GROUPS]:
        owners = f"of {'dropped' if group.is_dropped else 'live'} {group.owner_class} objects"
        if group.on_target > 1:
            what = sentence("{}, {} of them for {}", owners, f"{group.on_target:,}", group.target)
            yield Measure(group.size, "descriptor", what)
        else:
            yield Measure(group.size, "descriptor", owners)
    if seen.highest is not None:
        yield Measure(seen.highest + 1, "descriptor", "or more were open at once, to judge by the highest number")


def _remedy(main: DescriptorGroup | None, is_unused: bool) -> str:
    if main is None:
        return "Find what has them: '!files' under --pid lists those of native code and of collected objects too."
    if main.kind == "directory":
        return "Close what Files.list, walk, find and newDirectoryStream return, with try-with-resources."
    if main.is_dropped:
        fate = "only a collection closes them" if main.has_cleaner else "not even a collection closes them"
        return f"Close each where it is opened, with try-with-resources: {fate}."
    if is_unused:
        return "Close each when its work or its connection ends, and remove it from what keeps it."
    return "If all are in use, raise ulimit -n, or bound their number; otherwise close them when their work ends."

"""The tables of the HTML page that the text answer leaves to other commands."""

from collections.abc import Iterator, Sequence

from ddrshell.api import Case, JavaThread, counted, frame_text, is_library, size_text

from .markup import Markup, tag

SHOWN_GROUPS = 12
SHOWN_FRAMES = 30
SHOWN_CLASSES = 20


def stack_groups(case: Case) -> Iterator[Markup]:
    """Yield the groups of like stacks. Those with code of the program's own come first."""
    frames_of, groups = case.facts.frames, dict[tuple[object, ...], list[JavaThread]]()
    for frames, threads in case.facts.stacks:
        if places := tuple((frame.method, frame.line) for frame in frames):
            for thread in threads:
                groups.setdefault((thread.state, places), []).append(thread)
    ordered = sorted(groups.values(), key=lambda group: (all(map(is_library, frames_of[group[0]])), -len(group)))
    for number, threads in enumerate(ordered[:SHOWN_GROUPS]):
        frames = frames_of[threads[0]]
        lines = [tag("div", frame_text(f), class_="soft" if is_library(f) else None) for f in frames[:SHOWN_FRAMES]]
        if len(frames) > SHOWN_FRAMES:
            lines.append(tag("div", f"... {len(frames) - SHOWN_FRAMES:,} more"))
        title = f"{counted(len(threads), 'thread')} {threads[0].state}: {case.threads(threads)}"
        yield tag("details", tag("summary", title), tag("div", *lines, class_="lines"), open=None if number else "")
    if len(ordered) > SHOWN_GROUPS:
        yield tag("p", "Not every thread is here; ", tag("code", "!threads --group"), " has them all.", class_="soft")


def root_paths(case: Case) -> Iterator[Markup]:
    rows = [[size_text(each.retained), case.text(each.path.text)] for each in case.facts.holders if each.path]
    if rows:
        yield _table(["retained", "kept by"], rows)


def histogram(case: Case) -> Iterator[Markup]:
    totals = list(case.facts.live_classes.items())[:SHOWN_CLASSES]
    rows = [[f"{total.objects:,}", size_text(total.bytes), name] for (name, _), total in totals]
    yield _table(["live objects", "size", "class"], rows)


def _table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> Markup:
    head = tag("tr", *(tag("th", title) for title in titles))
    return tag("table", head, *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))

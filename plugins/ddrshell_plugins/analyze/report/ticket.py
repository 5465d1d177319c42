"""The short form of an analysis, as Markdown to paste into a tracker."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from ddrshell.api import FindingFields, Service, counted
from ddrshell.model.services import Advice

from ..sections import CAUSE, FINDINGS, MEMORY, STACK, Analysis
from ..verdict import sourced
from .heap_views import BRIEF_VIEWS, heap_tables
from .limits import Room, bounded_text, first_of
from .markdown import MAX_LINE, code, fenced, prose
from .overview import PROBLEMS, WITHHELD, Overview, cause_title
from .series import series_of
from .stack_groups import stack_groups

TICKET_BYTES = 30_000  # Jira takes 32,767 characters.
FINDINGS_BYTES = 12_000
SECTION_BYTES = 5_000
FENCE_BYTES = 50  # round a block, with the count of the lines that are left out
SHOWN_EVIDENCE = 8
SHOWN_COMMANDS = 4
SHOWN_GROUPS = 3
SHOWN_FRAMES = 12
SHOWN_ROWS = 5


def ticket(analysis: Analysis) -> str:
    overview, advice = Overview(analysis), Advice()

    def as_printed(*titles: str) -> Iterator[str]:
        for title in titles:
            if lines := [advice.once(line) for each in analysis.sections.get(title, ()) for line in each.lines]:
                yield fenced(_first_that_fit(lines, SECTION_BYTES // len(titles)))

    head = [f"## {prose(overview.title)}", *(f"- **{label}:** {code(text)}" for label, text in overview.about.items())]
    head += [] if analysis.case.with_data else [f"- {prose(WITHHELD)}"]
    contents = {FINDINGS: list(_verdicts(analysis, advice)), PROBLEMS: []}
    contents[CAUSE] = list(as_printed(CAUSE, STACK)) if overview.is_failure else []
    for title, make in {"Over time": _series, "Threads": _stacks}.items():
        with analysis.part(f"the ticket's section {title}"):
            contents.setdefault(title, []).extend(make(analysis))
    contents |= {MEMORY: list(as_printed(MEMORY)), "Heap": list(_heap(analysis))}
    if problems := list(dict.fromkeys(each.message for each in analysis.problems)):
        contents[PROBLEMS] = [fenced(first_of(problems, SHOWN_ROWS))]
    return _within_room(head, contents)


def _first_that_fit(lines: Sequence[str], size: int) -> list[str]:
    """Return the first lines of a block. One that is too large for its section would be left out whole."""
    ends = accumulate(len(bounded_text(line, MAX_LINE).encode()) + 1 for line in lines)
    return first_of(lines, sum(end <= size - FENCE_BYTES for end in ends))


def _within_room(head: Sequence[str], contents: dict[str, list[str]]) -> str:
    room = Room(TICKET_BYTES)
    lines, others = room.take((f"{line}\n" for line in head), SECTION_BYTES)
    text = "".join(lines)
    for title, blocks in contents.items():
        most = FINDINGS_BYTES if title == FINDINGS else SECTION_BYTES
        kept, cut = room.take((f"\n{each}\n" for each in blocks), most)
        text, others = text + (f"\n### {title}\n" if kept else "") + "".join(kept), others + cut
    if others:
        text += f"\nLeft out to keep this short: {counted(others, 'more part')}. `--report FILE.html` has more.\n"
    return text


def _verdicts(analysis: Analysis, advice: Advice) -> Iterator[str]:
    for each in analysis.sections[FINDINGS]:
        if isinstance(each.typed, FindingFields):
            yield _finding(each.typed)
        elif each.kind != "heading":
            yield from (prose(advice.once(line)) for line in each.lines)


def _finding(finding: FindingFields) -> str:
    label = ("Observation: " if finding.kind == "observation" else "") + cause_title(finding)
    items = [prose(line) for line in first_of(sourced(finding), SHOWN_EVIDENCE)]
    if finding.remedy:
        items.append(f"**Remedy:** {prose(finding.remedy)}")
    if finding.next:
        items.append(f"**See:** {', '.join(map(code, finding.next[:SHOWN_COMMANDS]))}")
    return "\n".join([f"#### {prose(label)}", prose(finding.summary), *(f"- {item}" for item in items)])


def _series(analysis: Analysis) -> Iterator[str]:
    for series in series_of(analysis):
        last = len(series.times) - 1
        shown = list(dict.fromkeys(round(step * last / (SHOWN_ROWS - 1)) for step in range(SHOWN_ROWS)))
        rows = [[*(series.time_text(series.times[at]) for at in shown), ""]]
        for plot in series.plots:
            for name, values in plot.lines.items():
                rows.append([*(plot.amount(values[at]) for at in shown), f"{plot.title.lower()}, {name}"])
        cut = f" Here are {len(shown)} of them." if len(shown) <= last else ""
        yield f"{prose(series.caption + cut)}\n{fenced(_aligned(rows, len(shown)))}"


def _stacks(analysis: Analysis) -> Iterator[str]:
    if not analysis.session.has(Service.THREADS):
        return
    groups = stack_groups(analysis)
    yield prose(groups.census)
    for group in groups.working[:SHOWN_GROUPS]:
        title = prose(f"{group.title}: {analysis.case.threads(group.threads, 1)}")
        yield f"{title}\n{fenced(text for text, _ in group.lines(SHOWN_FRAMES))}"
    if (rest := len(groups.working) - SHOWN_GROUPS) > 0:
        yield f"`!threads --group` has {counted(rest, 'more such stack')}."


def _heap(analysis: Analysis) -> Iterator[str]:
    for table in heap_tables(analysis, BRIEF_VIEWS):
        rows = table.rows[:SHOWN_ROWS]
        cut = f", the first {len(rows)} of {table.total:,}" if table.total > len(rows) else ""
        lines = [f"**{table.title}**{cut}. {prose(table.remark)} {code(table.command)}"]
        lines += [fenced(_aligned([[*table.figures, *table.names], *rows], len(table.figures)))] if rows else []
        yield "\n".join([*lines, *map(prose, table.caveats)])


def _aligned(rows: Sequence[Sequence[str]], figures: int) -> Iterator[str]:
    """Yield rows whose first columns are figures, and so aligned right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for cells in rows:
        padded = (cell.rjust(widths[at]) if at < figures else cell.ljust(widths[at]) for at, cell in enumerate(cells))
        yield "  ".join(padded).rstrip()

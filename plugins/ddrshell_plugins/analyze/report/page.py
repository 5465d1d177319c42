"""An analysis as one HTML page that needs no script and no network. Its text is that of the records."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files

from ddrshell.api import Case, FindingFields, Record, Service, counted, thread_link
from ddrshell.model.services import Advice

from ..sections import FINDINGS, LOCKS, MEMORY, NEXT, Analysis
from ..verdict import sourced
from .flame_graph import flame_graph
from .heap_views import VIEWS, Table, heap_tables
from .limits import Room, first_of
from .markup import Markup, tag
from .overview import PROBLEMS, WITHHELD, Overview, cause_title
from .plots import plot_figure
from .series import series_of
from .stack_groups import StackGroup, stack_groups, thread_count
from .wait_drawing import wait_drawings

PAGE_BYTES = 4_500_000  # of the sections. With the header it stays under 5 MB.
SHOWN_EVIDENCE = 30
SHOWN_COMMANDS = 12
SHOWN_GROUPS = 40
OPEN_GROUPS = 3
SHOWN_FRAMES = 60
POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def page(analysis: Analysis) -> str:
    overview, room = Overview(analysis), Room(PAGE_BYTES)
    contents = {title: parts for title, parts in _Sections(analysis).contents(overview).items() if parts}
    sections = [_section(title, parts, room) for title, parts in contents.items()]
    head = tag(
        "head",
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width">'),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'),
        tag("title", overview.title),
        tag("style", Markup(files(__package__).joinpath("page.css").read_text())),
    )
    header = tag(
        "header",
        tag("h1", overview.title),
        tag("dl", *(part for label, text in overview.about.items() for part in (tag("dt", label), tag("dd", text)))),
        None if analysis.case.with_data else tag("p", WITHHELD),
        class_=None if overview.is_calm else "bad",
    )
    links = tag("nav", *(tag("a", title, href=f"#{_anchor(title)}") for title in contents))
    return f"<!DOCTYPE html>\n{tag('html', head, tag('body', header, links, *sections), lang='en')}\n"


def _anchor(title: str) -> str:
    return title.lower().replace(" ", "-")


def _section(title: str, parts: Sequence[Markup], room: Room) -> Markup:
    kept, others = room.take(parts, room.left // 2)  # None may crowd out the rest.
    cut = _remark(f"Left out to keep the page small: {counted(others, 'more part')}.") if others else None
    return tag("section", tag("h2", title), *kept, cut, id=_anchor(title))


class _Sections:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._case, self._advice = analysis, analysis.case, Advice()

    def contents(self, overview: Overview) -> dict[str, list[Markup]]:
        """Return the parts of each section, in the page's order. A failure comes before the state that it left."""
        records = self._analysis.sections
        of_cause = [title for title in records if title not in (FINDINGS, LOCKS, MEMORY, NEXT)]
        first, last = (of_cause, []) if overview.is_failure else ([], of_cause)
        made = {"Over time": self._plots, "Threads": self._threads, LOCKS: self._waits, MEMORY: self._memory}
        contents = {FINDINGS: list(self._verdicts(records[FINDINGS])), PROBLEMS: []}
        for title in [*first, *made, *last, NEXT]:
            contents[title] = list(self._lines(records.get(title, ())))
            if title in made:
                with self._analysis.part(f"the page's section {title}"):
                    contents[title] += made[title]()
            if title == MEMORY:
                contents["Heap"] = list(map(_table, heap_tables(self._analysis, VIEWS)))
        contents["Command line"] = [_line(overview.command_line)] if overview.command_line else []
        contents[PROBLEMS] = list(map(_line, dict.fromkeys(each.message for each in self._analysis.problems)))
        return contents

    def _verdicts(self, records: Iterable[Record]) -> Iterator[Markup]:
        """Yield the findings, each under the title of its process and above the remarks on it."""
        for each in records:
            if isinstance(each.typed, FindingFields):
                yield _finding(each.typed)
            elif each.kind != "heading":
                style = "process" if each.kind == "verdict" else "soft" if each.is_caveat else None
                yield from (tag("p", self._advice.once(line), class_=style) for line in each.lines)

    def _lines(self, records: Iterable[Record]) -> Iterator[Markup]:
        for each in records:
            yield from (_line(self._advice.once(line), bool(each.fields.get("marked"))) for line in each.lines)

    def _plots(self) -> Iterator[Markup]:
        for series in series_of(self._analysis):
            yield _remark(series.caption)
            yield tag("div", *(plot_figure(series, plot) for plot in series.plots), class_="plots")

    def _threads(self) -> Iterator[Markup]:
        if not self._analysis.session.has(Service.THREADS):
            return
        groups = stack_groups(self._analysis)
        working, idle, _ = groups
        yield tag("p", groups.census)
        if working or idle:
            yield flame_graph(working or idle, f"the threads that are {'not idle' if working else 'idle'}")
        yield from _stacks(self._case, working, OPEN_GROUPS, "working")
        if idle:
            title = tag("summary", f"{counted(thread_count(idle), 'idle thread')}, in {counted(len(idle), 'group')}")
            flames = flame_graph(idle, "the idle threads") if working else None
            yield tag("details", title, flames, *_stacks(self._case, idle, 0, None), class_="idle")

    def _waits(self) -> Iterator[Markup]:
        if LOCKS in self._analysis.sections:
            yield from wait_drawings(self._case)

    def _memory(self) -> Iterator[Markup]:
        session = self._analysis.session
        for fields in (each.fields for each in self._analysis.sections.get(MEMORY, ()) if each.kind == "heap_pressure"):
            if fields["used"] and fields["maximum"]:
                share = fields["used"] / fields["maximum"]
                style = "gauge bad" if fields["nearly_full"] else "gauge"
                gauge = tag("div", tag("div", style=f"width:{share:.1%}"), class_=style)
                yield tag("figure", tag("figcaption", f"The heap is at {share:.0%} of its limit"), gauge)
        if self._case.walks_heap and session.has(Service.HEAP):
            from ddrshell.analysis.heap.stages import HeapStages

            from .treemap import Treemap

            yield Treemap(session.service(HeapStages), self._case).figure()


def _finding(finding: FindingFields) -> Markup:
    evidence, is_observation = first_of(sourced(finding), SHOWN_EVIDENCE), finding.kind == "observation"
    commands = [tag("code", command) for command in finding.next[:SHOWN_COMMANDS]]
    return tag(
        "article",
        tag("p", "Observation: " if is_observation else None, cause_title(finding), class_="cause"),
        tag("h3", finding.summary),
        tag("ul", *(tag("li", line) for line in evidence)) if evidence else None,
        tag("p", tag("b", "Remedy: "), finding.remedy) if finding.remedy else None,
        tag("p", tag("b", "See: "), *commands, class_="commands") if commands else None,
        class_=None if is_observation else "bad",
    )


def _stacks(case: Case, groups: Sequence[StackGroup], opened: int, style: str | None) -> Iterator[Markup]:
    for number, group in enumerate(groups[:SHOWN_GROUPS]):
        lines = group.lines(SHOWN_FRAMES)
        yield tag(
            "details",
            tag("summary", group.title, tag("span", f" {case.threads(group.threads)}", class_="soft")),
            *(tag("div", text, class_="line" if is_own else "line soft") for text, is_own in lines),
            tag("div", tag("code", thread_link(group.threads[0])), class_="line"),
            open="" if number < opened else None,
            class_=style,
        )
    if rest := groups[SHOWN_GROUPS:]:
        text = f"{counted(thread_count(rest), 'more thread')} in {counted(len(rest), 'group')}: "
        yield _remark(text, tag("code", "!threads --group"))


def _table(table: Table) -> Markup:
    def row(name: str, cells: Sequence[str]) -> Markup:
        styles = [*("figure" for _ in table.figures), *(None for _ in table.names)]
        return tag("tr", *(tag(name, cell, class_=style) for cell, style in zip(cells, styles, strict=True)))

    rows = [row("th", [*table.figures, *table.names]), *(row("td", cells) for cells in table.rows)]
    cut = f" The first {len(table.rows):,} of {table.total:,}." if table.total > len(table.rows) else ""
    caption = tag("figcaption", tag("b", table.title), f"{table.remark}{cut} ", tag("code", table.command))
    return tag("figure", caption, tag("table", *rows) if table.rows else None, *map(_remark, table.caveats))


def _remark(*parts: str) -> Markup:
    return tag("p", *parts, class_="soft")


def _line(line: str, marked: bool = False) -> Markup:
    """Return a line in which one click selects the command at its end."""
    line = line.removeprefix("  ") if not line.startswith("   0x") else line
    text, gap, command = line.rpartition("  !")
    parts = (f"{text}  ", tag("code", f"!{command}")) if gap else [line]
    return tag("div", *parts, class_="line marked" if marked else "line")

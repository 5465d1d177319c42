"""An analysis as one HTML page that needs no script and no network. Its text is that of the records."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from itertools import groupby

from ddrshell.api import Case, FindingFields, JavaThread, Record, Service, counted, frame_text, labelled, size_text
from ddrshell.internal import is_library
from ddrshell.model.incident import Reason
from ddrshell.plumbing.version import __version__
from ddrshell.target.command_line import command_line

from .markup import Markup, tag
from .sections import FINDINGS, LOCKS, MEMORY, Analysis
from .verdict import sourced
from .wait_drawing import wait_drawings

SHOWN_GROUPS = 12
SHOWN_FRAMES = 30
SHOWN_CLASSES = 20
POLICY = "default-src 'none'; style-src 'unsafe-inline'"
WITHHELD = "Made with --no-data: strings, thread names, file names, the command line and the environment are left out."


def page(analysis: Analysis) -> str:
    records = [each for section in analysis.sections.values() for each in section]
    cause = next((each for each in records if each.kind == "cause"), None)
    findings = [each.typed for each in records if each.kind == "finding" and isinstance(each.typed, FindingFields)]
    process = next((each.fields["process"] for each in records if each.kind == "verdict"), None)
    findings = [each for each in findings if each.process == process]  # The title is of the open dump's.
    why = cause.lines[0] if cause else "The cause of this dump cannot be read"
    title = findings[0].cause.replace("_", " ").capitalize() if findings and _is_calm(cause) else why
    is_calm = _is_calm(cause) and not findings
    sections = []
    for name, content in analysis.sections.items():
        if name == FINDINGS:
            sections += [_section(name, *_verdicts(content)), *_overview(analysis)]
        elif content:
            sections.append(_section(name, _lines(content), *_figures(analysis, name, content)))
    about = _about(analysis)
    sections.append(_section("Process", tag("div", *map(_line, labelled(about.items())), class_="lines")))
    if problems := dict.fromkeys(f"  {problem.message}" for problem in analysis.problems):
        sections.insert(1, _section("What could not be read", tag("div", *map(_line, problems), class_="lines")))
    head = tag(
        "head",
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width">'),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'),
        tag("title", title),
        tag("style", Markup(files(__package__).joinpath("page.css").read_text())),
    )
    subtitle = " · ".join(str(about[key]) for key in ("VM", "collector", "altered") if about.get(key))
    header = tag("header", tag("h1", title), tag("p", subtitle), class_=None if is_calm else "bad")
    footer = tag("footer", f"ddrshell {__version__}. ", None if analysis.case.with_data else WITHHELD)
    return f"<!DOCTYPE html>\n{tag('html', head, tag('body', header, *sections, footer), lang='en')}\n"


def _section(title: str, *content: Markup) -> Markup:
    return tag("section", tag("h2", title), *content)


def _is_calm(cause: Record | None) -> bool:
    """Return whether the dump was taken for something other than a failure."""
    return cause is not None and cause.fields["reason"] in (Reason.REQUEST, Reason.EVENT)


def _verdicts(records: Iterable[Record]) -> Iterator[Markup]:
    """Yield the findings, each under the title of its process and above the remarks on it."""
    shown = (each for each in records if each.kind != "heading")
    for is_finding, run in groupby(shown, key=lambda each: isinstance(each.typed, FindingFields)):
        if is_finding:
            yield from (_finding(each.typed) for each in run if isinstance(each.typed, FindingFields))
        else:
            yield _lines(run)


def _finding(finding: FindingFields) -> Markup:
    evidence = sourced(finding)
    return tag(
        "article",
        tag("h3", "Observation: " if finding.kind == "observation" else None, finding.summary),
        tag("ul", *(tag("li", line) for line in evidence)) if evidence else None,
        tag("p", finding.remedy) if finding.remedy else None,
        tag("p", *(tag("code", command) for command in finding.next), class_="commands"),
    )


def _overview(analysis: Analysis) -> Iterator[Markup]:
    parts = {"Stacks": _stack_groups} if analysis.session.has(Service.THREADS) else {}
    if analysis.case.walks_heap and analysis.session.has(Service.HEAP):
        parts |= {"Paths to the largest holders": _root_paths, "Histogram": _histogram}
    for title, make in parts.items():
        with analysis.part(f"the page's section {title}"):
            if content := list(make(analysis.case)):
                yield _section(title, *content)


def _stack_groups(case: Case) -> Iterator[Markup]:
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


def _root_paths(case: Case) -> Iterator[Markup]:
    rows = [[size_text(each.retained), case.text(each.path.text)] for each in case.facts.holders if each.path]
    if rows:
        yield _table(["retained", "kept by"], rows)


def _histogram(case: Case) -> Iterator[Markup]:
    totals = list(case.facts.live_classes.items())[:SHOWN_CLASSES]
    rows = [[f"{total.objects:,}", size_text(total.bytes), name] for (name, _), total in totals]
    yield _table(["live objects", "size", "class"], rows)


def _table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> Markup:
    head = tag("tr", *(tag("th", title) for title in titles))
    return tag("table", head, *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))


def _lines(records: Iterable[Record]) -> Markup:
    lines = ((line, each) for each in records for line in each.lines)
    return tag("div", *(_line(line, bool(each.fields.get("marked"))) for line, each in lines), class_="lines")


def _line(line: str, marked: bool = False) -> Markup:
    """Return a line in which one click selects the command at its end."""
    line = line.removeprefix("  ") if not line.startswith("   0x") else line
    text, gap, command = line.rpartition("  !")
    parts = (f"{text}  ", tag("code", f"!{command}")) if gap else [line]
    return tag("div", *parts, class_="marked" if marked else None)


def _figures(analysis: Analysis, section: str, records: list[Record]) -> Iterator[Markup]:
    if section == LOCKS:
        with analysis.part("the wait graph"):
            yield from wait_drawings(analysis.case)
    for fields in (each.fields for each in records if each.kind == "heap_pressure"):
        if fields["used"] and fields["maximum"]:
            bar = tag("div", style=f"width:{fields['used'] / fields['maximum']:.1%}")
            yield tag("div", bar, class_="gauge bad" if fields["nearly_full"] else "gauge")
    if section == MEMORY and analysis.case.walks_heap and analysis.session.has(Service.HEAP):
        from ddrshell.analysis.heap.stages import HeapStages

        from .treemap import Treemap

        with analysis.part("the treemap"):
            yield Treemap(analysis.session.service(HeapStages), analysis.case).figure()


def _about(analysis: Analysis) -> dict[str, object]:
    vm, data = analysis.session.vm, analysis.case.data
    about: dict[str, object] = {"dump": data(str(vm.dump.path))}
    if analysis.session.changes:
        about["altered"] = "the dump was altered by !set"
    with analysis.part("the VM's description"):
        info = vm.info()
        about["VM"] = " ".join(filter(None, [info.name or vm.family, info.version]))
        about |= {"Java": info.java_version, "collector": info.collector}
        if process := vm.get(Service.PROCESS):
            about["command line"] = data(command_line(process))
    return about

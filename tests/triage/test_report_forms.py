"""What the page and the short form say, and that no dump makes either large or turns into markup."""

import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ddrshell.api.session import Session
from ddrshell.plumbing.text import printable, size_text
from ddrshell.plumbing.version import __version__
from ddrshell_plugins.analyze.report.markdown import code, fenced, prose
from ddrshell_plugins.analyze.report.ticket import _first_that_fit
from support import phd_files, threads_only
from support.sample import SAMPLE, ask, sample_session
from support.threads_only import ACCOUNT, DEADLOCKED, HEALTHY, IDLE, MAIN, text_of, thread
from support.tickets import ticket

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
HOSTILE = "<script>x</script> ``` `a` ![i](http://a.example/i) @boss #12 www.a.example **b** | $x$ &amp;"


def written(session, path, options=""):
    answer = ask(f"!analyze {options} --overwrite --report {path}", session=session)
    assert answer.status == 0, answer.err
    return path.read_text()


def page_of(session, folder, options=""):
    """The page as a tree, which also shows that every element is closed."""
    text = written(session, folder / "page.html", options).removeprefix("<!DOCTYPE html>")
    return ElementTree.fromstring(re.sub("<meta [^>]*>", "", text))


def text_in(element):
    return "".join(element.itertext())


def tokens_of(markdown):
    return [each for token in PARSER.parse(markdown) for each in token.children or [token]]


def tables_of(page):
    figures = page.findall(".//section[@id='heap']/figure")
    return {each.findtext(".//b"): [list(map(text_in, row)) for row in each.iter("tr")][1:] for each in figures}


def test_both_forms_name_the_dump_and_open_on_the_findings(tmp_path):
    session = threads_only.opened("2025-03-01 19:00:10\n" + text_of(DEADLOCKED))
    page, short = page_of(session, tmp_path), written(session, tmp_path / "ticket.MD")
    assert page.findtext(".//h1") == "Deadlock" and short.startswith("## Deadlock\n")
    assert page.findtext(".//h2") == "Findings" == re.search("### (.*)", short)[1]
    for text in (text_in(page.find(".//header")), short):
        for part in ("threads.txt, a thread dump", "Test VM 17.0.1", "2025-03-01 19:00:10", f"ddrshell {__version__}"):
            assert part in text
    finding = ask("!analyze", session=session, as_json=True).records[0]
    for text in (text_in(page.find(".//article")), short.replace("`", "")):
        assert all(part in text for part in (finding["summary"], *finding["evidence"], *finding["next"]))


def test_idle_threads_are_folded_and_the_flame_graph_is_in_proportion(tmp_path):
    def busy(name, *methods):
        return thread(name, "RUNNABLE", *([f"bank.{method}", 1] for method in methods))

    payers = [busy(f"payer-{number}", "Card.check", "Till.pay", "Till.run") for number in range(3)]
    others = [busy("counter", "Till.count", "Till.run"), busy("mailer", "Mail.run")]
    section = page_of(threads_only.session([*payers, *others, *IDLE]), tmp_path).find(".//section[@id='threads']")
    idle = section.find("details[@class='idle']")
    assert "open" not in idle.attrib and '"sleeper"' in text_in(idle) and "payer" not in text_in(idle)
    assert text_in(section.find("details[@open]/summary")).startswith("3 threads running in Card.check")
    boxes = {box.findtext("title").partition(":")[0]: box.find("rect").attrib for box in section.find("figure/svg")}
    places = {name: (float(at["x"]) / 192, float(at["width"]) / 192, int(at["y"]) // 17) for name, at in boxes.items()}
    assert places == {
        "5 threads": (0, 5, 3),
        "bank.Till.run": (0, 4, 2),
        "bank.Mail.run": (4, 1, 2),
        "bank.Till.pay": (0, 3, 1),
        "bank.Till.count": (3, 1, 1),
        "bank.Card.check": (0, 3, 0),
    }


def test_a_deep_stack_keeps_the_applications_frame(tmp_path):
    server = [[f"org.server.Valve{number}.invoke", 1] for number in range(300)]
    session = threads_only.session([thread("deep", "RUNNABLE", *server, ["com.shop.Cart.pay", 9], *server)])
    short, page = written(session, tmp_path / "ticket.md"), page_of(session, tmp_path)
    assert "... 289 frames\ncom.shop.Cart.pay(Cart.java:9)\n... 300 frames" in short
    assert "… 589 frames" in text_in(page.find(".//svg"))


def test_a_series_is_plotted_against_its_times(tmp_path):
    moments = {"19:00:00": HEALTHY, "19:00:10": DEADLOCKED, "19:00:40": [*DEADLOCKED, thread("new", "NEW")]}
    session = threads_only.opened("".join(f"2025-03-01 {time}\n{text_of(each)}" for time, each in moments.items()))
    points = {each.findtext("title"): each.attrib for each in page_of(session, tmp_path).iter("circle")}
    first, second, last = (float(points[f"all at {at}"]["cx"]) for at in ("0 s: 3", "10 s: 6", "40 s: 7"))
    assert (second - first) / (last - first) == pytest.approx(1 / 4, abs=0.001)
    assert "waiting for a lock at 0 s: 0" in points
    assert re.search(r"\n +3 +6 +7  threads, all\n", written(session, tmp_path / "ticket.md"))
    untimed = page_of(threads_only.session(HEALTHY, DEADLOCKED), tmp_path)
    assert "all at dump 2: 6" in text_in(untimed)


def test_the_thread_dumps_beside_a_heap_dump_are_plotted(tmp_path):
    page = page_of(Session(ticket() / "node-a"), tmp_path)
    waiting = [each.findtext("title") for each in page.iter("circle") if "lock" in each.findtext("title")]
    assert [title.rpartition(" ")[2] for title in waiting] == ["10", "10", "2"]


def test_the_heaps_tables_are_those_of_their_commands(tmp_path):
    tables = tables_of(page_of(sample_session(), tmp_path, "--heap"))
    for title, command, size, name in [
        ("Owners", "!owners", "bytes", "owner"),
        ("Waste", "!waste", "saves", "holder"),
        ("Classes", "!histogram --live --retained", "retained", "class"),
        ("Packages", "!histogram --live --retained --by package", "retained", "package"),
        ("Class loaders", "!histogram --live --retained --by loader", "retained", "loader"),
        ("Jars", "!histogram --live --retained --by jar", "retained", "jar"),
        ("Threads", "!threadmemory", "retained", "thread"),
        ("Frames", "!threadmemory --by frame", "retained", "thread"),
    ]:
        for cells, each in zip(tables[title][:2], ask(command, as_json=True).records, strict=False):
            assert cells[0] == size_text(each[size]) and each[name] in cells[-1], title
    withheld = tables_of(page_of(sample_session(), tmp_path, "--heap --no-data"))
    assert set(tables) - set(withheld) == {"Jars"}
    assert '"' in str(tables["Class loaders"]) and '"' not in str(withheld)
    assert str(SAMPLE) not in (tmp_path / "page.html").read_text()


def test_what_changed_since_a_damaged_dump_is_called_partial(tmp_path):
    heap = phd_files.Heap()
    heap.define("shop.Main", references=[heap.new("shop.Cart") for _ in range(300)])
    (tmp_path / "now.phd").write_bytes(heap.encoded())
    (tmp_path / "then.phd").write_bytes(heap.encoded()[:-200])
    session, report = Session(tmp_path / "now.phd"), tmp_path / "ticket.md"
    session.follow([tmp_path / "then.phd"])
    assert "then.phd: the file is cut off" in session.problems.drain()[0].message
    assert ask(f"!analyze --heap --report {report}", session=session).status == 4
    assert "### What could not be read" in report.read_text()


def test_a_dumps_text_stays_text_in_both_forms(tmp_path):
    session = threads_only.opened(text_of(DEADLOCKED).replace("payer", HOSTILE))
    page, tokens = page_of(session, tmp_path), tokens_of(written(session, tmp_path / "ticket.md"))
    assert HOSTILE in text_in(page.find(".//article")) and not page.findall(".//script")
    assert any(HOSTILE in token.content for token in tokens if token.type == "code_inline")
    assert not {token.type for token in tokens} & {"html_inline", "html_block", "image", "link_open", "table_open"}
    assert not re.search(r"[@#$<|]|www|http", "".join(token.content for token in tokens if token.type == "text"))
    for name in ("page.html", "ticket.md"):
        assert "boss" not in written(session, tmp_path / name, "--no-data")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*"`*_#@<>[]()!|~\\&\"'-+=.:, \n\t\x1b", "```", "a", "1", "www.a.org"]), min_size=1))
def test_any_text_survives_markdown(pieces):
    text = "".join(pieces) + "a"
    for made in (prose, code):
        tokens = tokens_of(made(text))
        assert {token.type for token in tokens} <= {"paragraph_open", "text", "code_inline", "paragraph_close"}
        assert "".join(token.content for token in tokens).split() == printable(text).split()
    assert [token.content for token in tokens_of(fenced([text, text]))] == [f"{printable(text)}\n" * 2]


def test_a_block_that_is_too_long_for_the_short_form_keeps_its_first_lines():
    lines = _first_that_fit([f"#{depth} {'é' * 100}" for depth in range(100)], 2000)
    assert lines[0].startswith("#0 ") and lines[-1] == "... 91 more" and len(fenced(lines).encode()) < 2000


def test_no_dump_makes_a_report_large(tmp_path):
    threads = [MAIN]
    for number in range(240):
        name, locks = f"{number}" + "&<é" * 700, [(ACCOUNT + 16 * (number ^ other), "bank.A") for other in (0, 1)]
        frames = [[f"bank.C{number}x{depth}{'&' * 300}.run", 1] for depth in range(20)]
        threads.append(thread(name, "BLOCKED", *frames, ["bank.A.run", 2, locks[0]], wait=["blocked", locks[1]]))
    session = threads_only.session(threads)
    page, short = written(session, tmp_path / "page.html"), written(session, tmp_path / "ticket.md")
    assert 2_000_000 < len(page.encode()) < 5_000_000 and "Left out to keep the page small" in page
    assert len(short.encode()) < 32_000 and "Left out to keep this short" in short and "#### Deadlock" in short

"""The HTML page, and what --no-data keeps out of every form of the analysis."""

import struct
from html.parser import HTMLParser

import pytest

from support.altered import altered
from support.cores import core_of
from support.endings import SECRET, ending
from support.running import session_of, shell

ELEMENTS = {
    *("html", "head", "meta", "title", "style", "body", "header", "footer", "section", "h1", "h2", "p", "div", "code"),
    *("figure", "figcaption", "svg", "g", "rect", "path", "text"),
    *("article", "details", "summary", "h3", "ul", "li", "table", "tr", "th", "td"),
    *("dl", "dt", "dd", "nav", "a", "b", "span", "circle"),
}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(path.read_text())

    def handle_starttag(self, name, attributes):
        self.elements.append((name, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def drawings(self, but="flames"):
        return [found["class"] for name, found in self.elements if name == "svg" and found["class"] != but]


def all_forms(core, folder, options):
    page, ticket = folder / "page.html", folder / "ticket.md"
    text = shell(core_of(core), "-c", f"!analyze {options} --report {page} --overwrite")
    json = shell(core_of(core), "--json", "-c", f"!analyze {options} --report {ticket} --overwrite")
    reports = {"html": page.read_text(), "markdown": ticket.read_text()}
    return {"text": text.stdout + text.stderr, "json": json.stdout + json.stderr, **reports}


def test_the_page_is_self_contained_and_dump_text_stays_text(tmp_path):
    done = shell(core_of(ending("unsafe", 25)), "-c", f"!analyze --heap --report {tmp_path / 'page.html'}")
    page = Page(tmp_path / "page.html")
    assert done.returncode == 0
    assert {name for name, _ in page.elements} <= ELEMENTS
    assert not any("src" in attributes for _, attributes in page.elements)
    links = {attributes["href"] for _, attributes in page.elements if "href" in attributes}
    assert links == {f"#{attributes['id']}" for name, attributes in page.elements if name == "section"}
    assert not any("url(" in text or "@import" in text for text in page.texts)
    assert {f"<i>{SECRET}", f'"{SECRET} <b>one</b>"', "Crash: SIGSEGV (SEGV_MAPERR) at address 0x4560"} <= {*page.texts}
    assert page.drawings() == ["waits bad", "treemap"] and "flames" in page.drawings(but="")


def test_the_treemap_is_in_proportion(tmp_path):
    shell(core_of(ending("heap", 25)), "-c", f"!analyze --heap --report {tmp_path / 'page.html'}")
    page = Page(tmp_path / "page.html")
    start = [found.get("class") for _, found in page.elements].index("treemap")
    _, _, width, height = map(float, page.elements[start][1]["viewbox"].split())
    first = next(found for name, found in page.elements[start:] if name == "rect")
    title = next(text for text in page.texts if "%, at 0x" in text)
    share = float(title.split(", ")[1].removesuffix("%")) / 100
    assert share > 0.9
    assert float(first["width"]) * float(first["height"]) / (width * height) == pytest.approx(share, abs=0.002)


def test_every_wait_is_drawn_and_a_file_is_replaced_only_if_asked(tmp_path):
    core, path = core_of("j9-8-gencon"), tmp_path / "page.html"
    path.write_text("mine")
    refused = shell(core, "-c", f"!analyze --report {path}", "-c", f"!analyze --report {core} --overwrite")
    assert (refused.returncode, refused.stdout.count("Dumped"), path.read_text()) == (1, 0, "mine")
    assert "add --overwrite" in refused.stderr
    assert "it is the open dump" in refused.stderr
    assert shell(core, "-c", f"!analyze --report {path} --overwrite").returncode == 0
    page = Page(path)
    assert page.drawings() == ["waits bad", "waits bad", "waits plain"]
    assert {"ring-0", "ring-1", "ring-2", "juc-0", "juc-1", "holder"} <= {*page.texts}


def test_no_data_keeps_a_planted_secret_out(tmp_path):
    """It is in the command line, a property, a thread's name, a register's string, two locks and the largest object."""
    core = ending("unsafe", 25)
    assert all(SECRET in content for content in all_forms(core, tmp_path, "--heap").values())
    for content in all_forms(core, tmp_path, "--heap --no-data").values():
        assert "Dies.peek" in content
        assert not any(part in content for part in ("hunter2", "41111111", str(core)))


def test_no_data_keeps_register_contents_previews_and_problems_clean(tmp_path):
    vm = session_of(ending("unsafe", 25)).vm
    saved = vm.incident().trap.context + 40  # r8, then r9
    planted = next(vm.memory.find(f"-Dpassword={SECRET}".encode()))
    named = next(thread for thread in vm.threads.platform() if SECRET in thread.name)
    pending = vm.types.view("JavaThread", named.address).address_of("_current_pending_monitor")
    changes = {saved: b"hunter2!" + struct.pack("<Q", planted), pending: struct.pack("<Q", 8)}
    core = altered(ending("unsafe", 25), tmp_path, changes)
    secrets = ("hunter2", b"hunter2!"[::-1].hex(), str(int.from_bytes(b"hunter2!", "little")))
    shown = all_forms(core, tmp_path, "")["text"]
    assert all(part in shown for part in (*secrets, "-Dpassword="))
    assert any(line.startswith("problem:") and SECRET in line for line in shown.splitlines())
    for content in all_forms(core, tmp_path, "--no-data").values():
        assert "cannot be read" in content
        assert not any(part in content for part in secrets)

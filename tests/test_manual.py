"""The manual is current, its links lead somewhere, and its code runs."""

import re
import subprocess
import sys

import pytest

from support.cores import ROOT
from support.manual import DOCS, PAGES, blocks_of


@pytest.mark.parametrize("page", ["commands", "records"])
def test_a_generated_page_is_current(page):
    made = subprocess.check_output([sys.executable, "-m", "support.reference", page], cwd=ROOT / "tests", text=True)
    assert (DOCS / f"{page}.md").read_text() == made, "run 'make docs'"


def test_every_link_leads_to_a_file_and_every_page_is_listed():
    linked = {
        page: {(page.parent / target).resolve() for target in re.findall(r"\]\((?!\w+:)([^)#]+)", page.read_text())}
        for page in PAGES
    }
    assert [(page, target) for page, targets in linked.items() for target in targets if not target.exists()] == []
    assert set(PAGES[1:]) - linked[PAGES[0]] == set()


def test_the_script_in_the_manual_works():
    script = next(blocks_of(DOCS / "python.md")).text
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "customer-7" in done.stdout

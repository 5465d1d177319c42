"""The manual is current, its links lead somewhere, and its code runs."""

import re
import subprocess
import sys

from ddrshell.shell.reference import reference
from ddrshell.shell.registry import Registry
from support.cores import ROOT
from support.running import shell
from support.sample import SAMPLE, ask

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def python_in(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_command_reference_is_current():
    assert (ROOT / "docs" / "commands.md").read_text() == reference(Registry()), "run 'make docs'"


def test_the_list_of_records_is_current():
    made = subprocess.run([sys.executable, "-m", "ddrshell.shell.record_reference"], capture_output=True, text=True)
    assert (ROOT / "docs" / "records.md").read_text() == made.stdout, "run 'make docs'"


def test_every_link_leads_to_a_file_and_every_page_is_listed():
    linked = {
        page: {(page.parent / target).resolve() for target in re.findall(r"\]\((?!\w+:)([^)#]+)", page.read_text())}
        for page in PAGES
    }
    assert [(page, target) for page, targets in linked.items() for target in targets if not target.exists()] == []
    assert set(PAGES[1:]) - linked[PAGES[0]] == set()


def test_the_transcript_in_the_readme_is_real():
    steps = re.findall(r"^ddr> (.*)\n((?:(?!ddr> |```).*\n)*)", PAGES[0].read_text(), re.MULTILINE)
    assert len(steps) >= 3
    for line, shown in steps:
        printed = ask(line).out.splitlines()
        assert [text for text in shown.splitlines() if text not in printed and text.strip() != "..."] == []


def test_the_plugin_in_the_manual_works(tmp_path):
    (tmp_path / "busiest.py").write_text(python_in("plugins.md")[0])
    done = shell(SAMPLE, "--plugin-dir", tmp_path, "-c", "!busiest --top 1 | !stack", "-c", "help busiest")
    assert (done.returncode, done.stderr) == (0, "")
    assert "scenario.Locks.rest" in done.stdout


def test_the_script_in_the_manual_works():
    done = subprocess.run([sys.executable, "-c", python_in("python.md")[0]], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "customer-7" in done.stdout

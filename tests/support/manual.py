"""Finds the blocks of code in the manual, and the commands in each with the output that it shows."""

import re
import textwrap
from typing import NamedTuple

from support.cores import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
PARTS = re.compile(
    r"^#+ (?P<heading>.*)\n|^```(?P<language>\w*)\n(?P<fenced>(?:.*\n)*?)```|(?<=\n\n)(?P<indented>(?: {4}.*\n\n*)+)",
    re.MULTILINE,
)
PROMPT = re.compile(r"(?:ddr(?: \(altered\))?>|>|\$) (.*)")
# With no prompt, a command is known by its first word, and two spaces start a remark on it.
BARE = re.compile(
    r"((?:!\w+|help|open|source|foreach|do|quit|exit|ddrshell|make|pip|export|\.venv/bin/python)\b.*?)(?:  .*)?"
)
# Addresses, and figures that stand alone, differ from run to run. The 0x41 that the programs write does not.
VARYING = re.compile(r"\b0x(?!(41)+\b)[0-9a-f]+|(?<![\w$-])\d[\d,]*(\.\d+)?\b")


class Block(NamedTuple):
    page: str  # such as "guides/deadlock"
    heading: str
    language: str
    text: str

    def steps(self):
        """Return each command with the output that is shown under it."""
        lines = self.text.splitlines()
        pattern = PROMPT if PROMPT.fullmatch(lines[0]) else BARE
        assert pattern.fullmatch(lines[0]), f"no test can run this block of {self.page}; start it with its command"
        steps = []
        for line in lines:
            if command := pattern.fullmatch(line):
                steps.append((command[1], []))
            else:
                steps[-1][1].append(line)
        return [(command, "\n".join(shown)) for command, shown in steps]


def blocks_of(page):
    """Yield a page's blocks. The reference has the examples of each command's help; its usage lines are left out."""
    name, heading = page.relative_to(DOCS if DOCS in page.parents else ROOT).with_suffix("").as_posix(), ""
    for part in PARTS.finditer(page.read_text()):
        if part["heading"]:
            heading = part["heading"]
        elif part["fenced"] or name != "commands":
            yield Block(name, heading, part["language"] or "", part["fenced"] or textwrap.dedent(part["indented"]))


def is_shown(shown, output):
    """Return whether the output has the parts of `shown` in order, but for spaces, addresses and figures."""
    rest = _masked(output)
    for part in filter(None, map(_masked, shown.split("..."))):
        _, met, rest = rest.partition(part)
        if not met:
            return False
    return True


def _masked(text):
    return " ".join(VARYING.sub("N", text).split())

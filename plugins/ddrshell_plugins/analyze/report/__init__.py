"""What `--report` writes: a page with all of an analysis, or its short form for a tracker."""

from pathlib import Path

from ..sections import Analysis
from .page import page
from .ticket import ticket

MARKDOWN = (".md", ".markdown")


def report_text(analysis: Analysis, path: Path) -> str:
    return ticket(analysis) if path.suffix.lower() in MARKDOWN else page(analysis)

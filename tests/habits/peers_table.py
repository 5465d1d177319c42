"""The table of aliases in docs/peers.md. Run this file to bring it up to date."""

import re
from pathlib import Path

from ddrshell.shell.jdmpview.aliases import ALIASES

PAGE = Path(__file__).parents[2] / "docs" / "peers.md"
HEADER = "| jdmpview | Arguments | Runs | Note |\n|---|---|---|---|\n"


def updated(page):
    def code(text):
        return f"`{text}`".replace("|", "\\|") if text else ""

    rows = ([", ".join(map(code, a.names)), code(a.arguments), code(a.ours), a.remark] for a in ALIASES)
    table = HEADER + "".join(f"| {' | '.join(cells)} |\n" for cells in rows)
    page, count = re.subn(re.escape(HEADER) + r"(\|.*\n)*", lambda _: table, page)
    assert count == 1
    return page


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text()))

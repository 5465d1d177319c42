"""The tables of aliases and of lacking commands in docs/peers.md. Run this file to bring them up to date."""

import re
from pathlib import Path

from ddrshell.shell.jdmpview.aliases import ALIASES
from ddrshell.shell.jdmpview.lacking import PEERS

PAGE = Path(__file__).parents[2] / "docs" / "peers.md"


def code(text):
    return f"`{text}`".replace("|", "\\|") if text else ""


def tables():
    """Yield each table's titles and rows."""
    aliases = [[", ".join(map(code, a.names)), code(a.arguments), code(a.ours), a.remark] for a in ALIASES]
    yield ["jdmpview", "Arguments", "Runs", "Note"], aliases
    for peer, lacks in PEERS.items():
        yield [peer, "The nearest", "Note"], [[", ".join(map(code, a.names)), code(a.nearest), a.remark] for a in lacks]


def updated(page):
    for titles, rows in tables():
        header = f"| {' | '.join(titles)} |\n{'|---' * len(titles)}|\n"
        table = header + "".join(f"| {' | '.join(cells)} |\n" for cells in rows)
        page, count = re.subn(re.escape(header) + r"(\|.*\n)*", lambda _, table=table: table, page)
        assert count == 1
    return page


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text()))

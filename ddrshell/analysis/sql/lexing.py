"""The little that must be known of a query's text before DuckDB parses it."""

import re
from collections.abc import Collection

VERBATIM = r"""\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$|/\*.*?\*/"""
HEX = re.compile(rf"{VERBATIM}|(?<![\w$])0[xX](?P<digits>[0-9a-fA-F]{{1,32}})\b")
QUOTED_HEX = re.compile(r"^'0[xX]([0-9a-fA-F]{1,32})'$")
END = re.compile(rf"{VERBATIM}|\|\||(?P<end>;)|\|\s*(?P<word>!?\w+)(?=\s|$)")


def without_hex(query: str) -> str:
    """DuckDB would read 0x1f as a 0 that is called x1f."""
    return HEX.sub(lambda found: str(int(found["digits"], 16)) if found["digits"] else found[0], query)


def hex_numbers(query: str) -> set[int]:
    """Return the numbers that are typed in hex, bare or as a whole text."""
    typed = (found["digits"] or "".join(QUOTED_HEX.findall(found[0])) for found in HEX.finditer(query))
    return {int(digits, 16) for digits in typed if digits}


def split_query(text: str, filters: Collection[str]) -> tuple[str, str]:
    """The query, and the rest of the line. It ends at `;`, or at a `|` before a filter or a command with its `!`."""
    if quoted := re.fullmatch(r"""(["'])(.*?)\1(\s*(?:\|\s*[!\w].*|>.*)?)""", text):  # No query starts with a quote.
        return quoted[2], quoted[3]
    for found in END.finditer(text):
        if found["end"]:
            return text[: found.start()], text[found.end() :]
        if (word := found["word"]) and (word.startswith("!") or word.lower() in filters):
            return text[: found.start()], text[found.start() :]
    return text, ""

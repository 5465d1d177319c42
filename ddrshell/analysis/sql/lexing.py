"""The little that must be known of a query's text before DuckDB parses it."""

import re
from collections.abc import Collection

VERBATIM = r"""\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$|/\*.*?\*/"""
HEX = re.compile(rf"{VERBATIM}|(?<![\w$])0[xX](?P<digits>[0-9a-fA-F]{{1,32}})\b")
QUOTED_HEX = re.compile(r"^'0[xX]([0-9a-fA-F]{1,32})'$")
END = re.compile(rf"{VERBATIM}|\|\||(?P<end>;)|\|\s*(?P<word>!?\w+)(?=\s|$)")


def without_hex(query: str) -> str:
    """Return the query with its hex numbers in decimal. DuckDB would read 0x1f as a 0 that is called x1f."""
    return HEX.sub(lambda match: str(int(match["digits"], 16)) if match["digits"] else match[0], query)


def hex_numbers(query: str) -> set[int]:
    """Return the numbers that are typed in hex, bare or as a whole text."""
    typed = (match["digits"] or "".join(QUOTED_HEX.findall(match[0])) for match in HEX.finditer(query))
    return {int(digits, 16) for digits in typed if digits}


def split_query(text: str, filters: Collection[str]) -> tuple[str, str]:
    """Return the query, and the rest of the line. It ends at `;`, or at a `|` before a filter or a `!command`."""
    if quoted := re.fullmatch(r"""(["'])(.*?)\1(\s*(?:\|\s*[!\w].*|>.*)?)""", text):  # No query starts with a quote.
        return quoted[2], quoted[3]
    for match in END.finditer(text):
        if match["end"]:
            return text[: match.start()], text[match.end() :]
        if (word := match["word"]) and (word.startswith("!") or word.lower() in filters):
            return text[: match.start()], text[match.start() :]
    return text, ""

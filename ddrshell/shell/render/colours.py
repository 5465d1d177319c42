"""Pygments colours for commands and their output."""

from functools import cache
from typing import Any, ClassVar

from pygments import highlight
from pygments.formatters.terminal import TerminalFormatter
from pygments.lexer import Lexer, RegexLexer
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String, Text

MAX_COLOURED = 2000


class ShellLexer(RegexLexer):
    """Colours both commands and their output, which holds commands to paste back."""

    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [
            (r"^\s*(#(?!\d)|//).*", Comment),
            (r"^error:|\b\w+_CORRUPTED\b|\bBLOCKED\b|\b[Dd]eadlock(?= \d)", Generic.Error),
            (r"^(problem|warning):", Generic.Subheading),
            (r"^[A-Z][A-Z%_ ]+$", Generic.Strong),
            (r"(?<!\S)![A-Za-z]\w*|^(help|open|source|quit|exit)\b", Keyword),
            (r'"(\\.|[^"\\])*"', String),
            (r"(?<!\S)--?[a-z][\w-]*", Name.Attribute),
            (r"\b0x[0-9a-fA-F]+\b", Name.Builtin),
            (r"\b(null|true|false)\b", Name.Constant),
            (r"\b([a-z]\w*[./])+[A-Z][\w$]*", Name.Function),
            (r"(?<![\w.-])-?\d[\d,]*(\.\d+)?\b", Number),
            (r"\||(?<!\S)>>?(?!\S)", Operator.Word),
            (r"\w+|.|\n", Text),
        ]
    }


@cache
def _lexer(language: str | None) -> Lexer:
    if language is None:
        return ShellLexer(ensurenl=False, stripnl=False)
    from pygments.lexers import get_lexer_by_name

    return get_lexer_by_name(language, ensurenl=False, stripnl=False)


_FORMATTER = TerminalFormatter(bg="dark")


def coloured(line: str, language: str | None = None) -> str:
    return highlight(line, _lexer(language), _FORMATTER) if len(line) <= MAX_COLOURED else line

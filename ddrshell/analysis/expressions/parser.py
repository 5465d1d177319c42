"""Reads an expression or a condition into a syntax tree. It needs no dump.

condition = sum comparison sum
sum       = product { ("+" | "-") product }
product   = unary { ("*" | "/" | "%") unary }
unary     = ("-" | "*" | "&") unary | primary { ("." | "->") name | "[" sum "]" }
primary   = number | text | null | true | false | "(" sum ")" | name { "." name } { "[]" } [ "@" number ]
          | name "(" sum ")" | name "::" name | "frame" "(" thread [ "," sum ] ")" "." name
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from ddrshell.analysis.expressions import tree
from ddrshell.analysis.expressions.syntax import Token, read_number, tokens
from ddrshell.analysis.expressions.tree import Node
from ddrshell.plumbing.errors import ShellError

MAX_NESTING = 64  # keeps the parser within Python's stack
MAX_NAME_PARTS = 64  # Each prefix of a dotted name is tried as a class.
KEYWORDS = {"null": None, "true": True, "false": False}
COMPARISON = re.compile(r"""((?:"[^"]*"|'[^']*'|->|[^=!<>~"'])+)(==|!=|<=|>=|=|<|>|~)\s*([^\s=<>~].*?)\s*""", re.DOTALL)
# A slash divides, unless it is in a class's name: between packages, or before a hidden class's number.
IN_A_CLASS = r"[\w$]+(?:/0x[0-9a-f]{8,}|(?<=\d)/\d{5,})?"
FIRST_NAME = re.compile(rf"(?:[\w$]+/(?!\d))*{IN_A_CLASS}")
LATER_NAME = re.compile(IN_A_CLASS)
FIELD_NAME = re.compile(r"[\w$]+")


class Comparison(NamedTuple):
    left: Node
    operator: str
    right: Node | None  # None if it is no expression, as bare text need not be
    right_text: str


def parse(text: str) -> Node:
    return _Parser(text).whole()


def parse_comparison(source: str) -> Comparison:
    match, left, right = COMPARISON.fullmatch(source), None, None
    with suppress(ShellError):
        left = match and parse(match[1])
        right = match and parse(match[3])
    if not (match and left):
        raise ShellError(
            f"'{source}' is not a condition: write a field, one of == != < <= > >= ~, and a value, "
            "either without spaces (id>=5) or in quotes ('id >= 5')"
        )
    return Comparison(left, "==" if match[2] == "=" else match[2], right, match[3])


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._tokens = text, tokens(text)
        self._position = self._depth = 0

    def whole(self) -> Node:
        node = self._sum()
        if self._next.kind != "end":
            raise self._unexpected("the end")
        return node

    @property
    def _next(self) -> Token:
        return self._tokens[self._position]

    @property
    def _after_next(self) -> Token:
        return self._tokens[self._position + 1]

    def _take(self) -> Token:
        self._position += 1
        return self._tokens[self._position - 1]

    def _accept(self, symbol: str) -> bool:
        is_next = self._next.kind == "symbol" and self._next.text == symbol
        self._position += is_next
        return is_next

    def _expect(self, symbol: str) -> None:
        if not self._accept(symbol):
            raise self._unexpected(f"'{symbol}'")

    def _unexpected(self, wanted: str) -> ShellError:
        actual = f"'{self._next.text}' at column {self._next.start + 1}" if self._next.text else "the end"
        return ShellError(f"bad expression '{self._text}': expected {wanted}, found {actual}")

    def _text_since(self, start: int) -> str:
        return self._text[start : self._tokens[self._position - 1].end]

    def _sum(self) -> Node:
        return self._binary(("+", "-"), lambda: self._binary(("*", "/", "%"), self._unary))

    def _binary(self, operators: tuple[str, ...], operand: Callable[[], Node]) -> Node:
        start, node = self._next.start, operand()
        while self._next.text in operators:
            operator, right = self._take().text, operand()
            node = tree.Binary(self._text_since(start), operator, node, right)
        return node

    def _unary(self) -> Node:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise ShellError(f"the expression '{self._text[:40]}...' is nested more than {MAX_NESTING} deep")
        start, symbol = self._next.start, self._next.text
        if any(map(self._accept, "-*&")):
            operand = self._unary()
            node: Node = tree.Unary(self._text_since(start), symbol, operand)
        else:
            node = self._path(start, self._primary())
        self._depth -= 1
        return node

    def _path(self, start: int, node: Node) -> Node:
        while True:
            if self._accept(".") or self._accept("->"):
                name = self._name(FIELD_NAME)
                node = tree.MemberAccess(self._text_since(start), node, name)
            elif self._accept("["):
                index = self._sum()
                self._expect("]")
                node = tree.Index(self._text_since(start), node, index)
            else:
                return node

    def _name(self, form: re.Pattern[str]) -> str:
        """Take as much of the next token as has this form. The rest is read anew."""
        token = self._next
        if token.kind != "name" or not (match := form.match(token.text)):
            raise self._unexpected("a field's name")
        if match[0] != token.text:
            end = token.start + match.end()
            self._tokens[self._position :] = [Token("name", match[0], token.start, end), *tokens(self._text, end)]
        return self._take().text

    def _primary(self) -> Node:
        token = self._next
        if self._accept("("):
            node = self._sum()
            self._expect(")")
            return node
        if token.kind in ("symbol", "end"):
            raise self._unexpected("a number, a class or '('")
        if token.kind == "name" and token.text not in KEYWORDS and read_number(token.text) is None:
            return self._call() if self._after_next.text in ("(", "::") else self._names()
        self._take()
        if token.kind in ("text", "fraction"):
            return tree.Literal(token.text, token.text[1:-1] if token.kind == "text" else float(token.text))
        return tree.Literal(token.text, KEYWORDS[token.text] if token.text in KEYWORDS else _number(token))

    def _names(self) -> tree.DottedName:
        start, parts = self._next.start, [self._name(FIRST_NAME)]
        while self._next.text == "." and self._after_next.kind == "name" and len(parts) < MAX_NAME_PARTS:
            self._position += 1
            parts.append(self._name(LATER_NAME))
        while self._accept("[]"):
            parts[-1] += "[]"
        picks = self._accept("@")
        if picks and self._next.kind != "number":
            raise self._unexpected("the address of a class or a loader")
        chosen = _number(self._take()) if picks else None
        return tree.DottedName(self._text_since(start), tuple(parts), chosen)

    def _call(self) -> Node:
        start, word = self._next.start, self._take().text
        if self._accept("::"):
            name = self._name(FIELD_NAME)
            return tree.Scoped(self._text_since(start), word, name)
        self._expect("(")
        # `frame(` names a local. HotSpot has a C type `frame` too, which takes only an address.
        if word == "frame" and (self._next.kind != "number" or self._after_next.text == ","):
            return self._local(start)
        argument = self._sum()
        self._expect(")")
        return tree.Call(self._text_since(start), word, argument)

    def _local(self, start: int) -> tree.Local:
        first = self._next
        while self._next.text not in (",", ")", ""):
            self._take()
        if self._next is first:
            raise self._unexpected("a thread")
        thread = first.text[1:-1] if first.kind == "text" else self._text_since(first.start)
        depth = self._sum() if self._accept(",") else None
        self._expect(")")
        if not self._accept("."):
            raise self._unexpected("'.' and the name of a local variable")
        name = self._name(FIELD_NAME)
        return tree.Local(self._text_since(start), thread, depth, name)


def _number(token: Token) -> int:
    number = read_number(token.text)
    if number is None:
        raise ShellError(f"'{token.text}' is not a number; write decimal digits, or 0x and up to 16 hex digits")
    return number

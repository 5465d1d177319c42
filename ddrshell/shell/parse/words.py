"""Splits a line into the stages of a pipeline. No system shell is involved."""

import re
from collections.abc import Collection
from typing import NamedTuple

from ddrshell.analysis.sql.lexing import split_query
from ddrshell.plumbing.errors import ShellError

MAX_LINE = 65_536
MAX_STAGES = 32
# A quote groups only at the start of a word, or after `--option=`; inside brackets it belongs to the expression.
WORD = re.compile(
    r"""(?P<option>--[\w-]+=)?(?P<quote>["'])(?P<quoted>.*?)(?P=quote)(?=[\s|]|$)
      | \| | >>? | (?:\["[^"]*"\] | [^\s|])+""",
    re.VERBOSE,
)
SQL = re.compile(r"\s*!?sql\s+(?!--help\b|-h\b|[|>])(.*)", re.IGNORECASE | re.DOTALL)


class Pipeline(NamedTuple):
    stages: list[list[str]]
    target: str | None = None
    append: bool = False


def is_blank(line: str) -> bool:
    return not line.strip() or line.lstrip().startswith(("#", "//"))


def split_line(line: str, filters: Collection[str] = ()) -> Pipeline:
    if len(line) > MAX_LINE:
        raise ShellError(f"the command has {len(line):,} characters; the limit is {MAX_LINE:,}")
    stages: list[list[str]] = [[]]
    redirect: list[str] = []
    rest = line
    if sql := SQL.fullmatch(line):
        query, rest = split_query(sql[1], filters)
        if rest.strip()[:1] not in ("", "|", ">"):
            raise ShellError(f"only one query can be run on a line, but '{rest.strip()}' follows it")
        stages = [["!sql", "--", query]]
    for match in WORD.finditer(rest):
        bare = match[0] if match["quote"] is None else None
        word = bare or (match["option"] or "") + match["quoted"]
        if bare and bare[0] in "\"'":
            raise ShellError(f"the quote in {bare} is not closed at the end of a word")
        if redirect or bare in (">", ">>"):
            redirect.append(word)
        elif bare == "|":
            stages.append([])
        else:
            stages[-1].append(word)
    if not all(stages):
        raise ShellError(f"a command is missing in '{line}'")
    if len(stages) > MAX_STAGES:
        raise ShellError(f"the pipeline has {len(stages)} commands; the limit is {MAX_STAGES}")
    if redirect and len(redirect) != 2:
        raise ShellError(f"'{redirect[0]}' takes one file name, at the end of the line: {' '.join(redirect)}")
    return Pipeline(stages, redirect[1], redirect[0] == ">>") if redirect else Pipeline(stages)

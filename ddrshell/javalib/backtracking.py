"""Counts the steps that java.util.regex takes on an input, without taking them.

Source: the syntax in the documentation of java.util.regex.Pattern. From JDK 9 on, a greedy group that is inside no
other repetition remembers where it has failed, unless the pattern has a back reference (Pattern.Loop.posIndex).
"""

import math
import re
import warnings
from collections.abc import Callable
from typing import NamedTuple

from ddrshell.javalib.matchers import Attempt

MAX_PATTERN = 2000  # characters
MAX_STATES = 5000
MAX_NESTING = 40
MAX_VISITS = 150_000  # pairs of a state and a position, which take some tenths of a second
SHORTENED = 400  # characters, to which an input is thinned that takes more visits
PIECES = 20  # that are kept of it, evenly spread
TOKEN = re.compile(
    r"(?P<open>\((?:\?:|\?<\w+>|(?!\?)))|(?P<close>\))|(?P<bar>\|)"
    r"|(?P<repeat>[*+?]|\{\d{1,4}(?:,\d{0,4})?\})(?P<lazy>\??)(?!\+)"
    r"|(?P<anchor>[$^]|\\[AzZbB1-9])"
    r"|(?P<letter>\[\^?(?:\\.|[^\\\[\]&]|&(?!&))+\]|\\[dDsSwWtnrf\W]|\\u\w{4}|\\x\w\w|[^\\\[(*+?{])",
    re.DOTALL,
)
LEADING_FLAGS = re.compile(r"\(\?([is]+)\)")
POSIX = {"Alpha": "a-zA-Z", "Digit": "0-9", "Alnum": "a-zA-Z0-9", "Lower": "a-z", "Upper": "A-Z", "Space": r"\s"}
CASE_INSENSITIVE = 2
DOTALL = 32
BOUNDS = {"*": (0, None), "+": (1, None), "?": (0, 1)}

Builder = Callable[[int, bool], int]  # makes the states that lead to a state, and is told if it is inside a repetition


class State(NamedTuple):
    following: tuple[int, ...]  # in the order in which they are tried; none for the end of the pattern
    test: re.Pattern[str] | None = None
    width: int = 0
    remembers: bool = False


class UnknownSyntax(Exception):
    pass


def steps_of(attempt: Attempt) -> float | None:
    """Return about how many steps a match takes; None for look-arounds, possessives and the rarer syntax.

    A back reference counts as empty. The steps for a long input are extrapolated from two thinned copies of it.
    """
    try:
        machine = Machine(attempt)
    except UnknownSyntax:
        return None
    text = attempt.text
    if len(text) <= 2 * SHORTENED:
        return machine.steps(text)
    fewer, more = (machine.steps(_thinned(text, size)) for size in (SHORTENED // 2, SHORTENED))
    if not (fewer and more):
        return None
    degree = min(math.log2(more / fewer), 10) if more < math.inf else 1
    return more * math.pow(len(text) / SHORTENED, degree)


def _thinned(text: str, size: int) -> str:
    piece = size // PIECES
    starts = (number * (len(text) - piece) // (PIECES - 1) for number in range(PIECES))
    return "".join(text[start : start + piece] for start in starts)


class Machine:
    """A pattern as states. Python's `re` is given only what matches one character or none, so it cannot backtrack."""

    def __init__(self, attempt: Attempt) -> None:
        pattern, flags = attempt.pattern, attempt.flags
        if leading := LEADING_FLAGS.match(pattern):
            pattern = pattern[leading.end() :]
            flags |= CASE_INSENSITIVE * ("i" in leading[1]) | DOTALL * ("s" in leading[1])
        if len(pattern) > MAX_PATTERN or flags & ~(CASE_INSENSITIVE | DOTALL):
            raise UnknownSyntax
        pattern = re.sub(r"(?<!\[)\\p\{(\w+)\}", lambda name: f"[{POSIX.get(name[1], '[')}]", pattern)
        self._flags = re.ASCII | (re.IGNORECASE if flags & CASE_INSENSITIVE else 0) | (re.S if flags & DOTALL else 0)
        self._remembers, self._states = attempt.remembers, [State(())]
        self._tokens = list(TOKEN.finditer(pattern))[::-1]
        if sum(len(token[0]) for token in self._tokens) < len(pattern):
            raise UnknownSyntax
        end = self._add(State((0,), re.compile(r"\Z"))) if attempt.is_whole else 0
        self._start = self._choice(0)(end, False)
        if self._tokens:
            raise UnknownSyntax
        if attempt.is_search:
            skipping = self._add(State((len(self._states) + 1,), re.compile("(?s:.)"), 1))
            self._start = self._add(State((self._start, skipping)))

    def steps(self, text: str) -> float | None:
        """Return the steps up to the first match or the last failure, or None if counting them takes too long."""
        known: dict[tuple[int, int], tuple[bool, float]] = {}  # whether it matches from there, and in how many steps
        once, pending = 0.0, [((self._start, 0), 0, 1.0)]
        while pending:
            if len(known) > MAX_VISITS:
                return None
            place, tried, steps = pending.pop()
            state, at = self._states[place[0]], place[1]
            known[place] = False, 1  # A repetition that comes back here without moving fails.
            matches = not state.following
            passes = state.test is None or state.test.match(text, at)
            for number in range(tried, len(state.following) if passes else 0):
                after = state.following[number], at + state.width
                if after not in known:
                    pending += [(place, number, steps), (after, 0, 1.0)]
                    break
                matches, steps = known[after][0], steps + known[after][1]
                if matches:
                    known[place] = True, steps
                    break
            else:
                once += steps if state.remembers else 0
                known[place] = matches, 1 if state.remembers else steps
        return once + known[self._start, 0][1]

    def _add(self, state: State) -> int:
        if len(self._states) >= MAX_STATES:
            raise UnknownSyntax
        self._states.append(state)
        return len(self._states) - 1

    def _choice(self, depth: int) -> Builder:
        branches: list[list[Builder]] = [[]]
        while self._tokens and not self._tokens[-1]["close"]:
            token = self._tokens.pop()
            if token["bar"]:
                branches.append([])
                continue
            part = self._atom(token, depth)
            if self._tokens and self._tokens[-1]["repeat"]:
                part = self._repeated(part, self._tokens.pop(), bool(token["open"]))
            branches[-1].append(part)

        def build(after: int, is_nested: bool) -> int:
            firsts = []
            for parts in branches:
                firsts.append(after)
                for part in reversed(parts):
                    firsts[-1] = part(firsts[-1], is_nested)
            return self._add(State(tuple(firsts)))

        return build

    def _atom(self, token: re.Match[str], depth: int) -> Builder:
        if token["open"] and depth < MAX_NESTING:
            inner = self._choice(depth + 1)
            if self._tokens and self._tokens.pop():
                return inner
        if not (token["anchor"] or token["letter"]):
            raise UnknownSyntax
        source = "" if re.fullmatch(r"\\\d", token[0]) else {r"\z": r"\Z", r"\Z": "$"}.get(token[0], token[0])
        try:
            with warnings.catch_warnings(action="ignore"):
                test = re.compile(source, self._flags)
        except re.error:
            raise UnknownSyntax from None
        return lambda after, _: self._add(State((after,), test, 1 if token["letter"] else 0))

    def _repeated(self, part: Builder, token: re.Match[str], is_group: bool) -> Builder:
        numbers = token["repeat"].strip("{}").split(",")
        least, most = BOUNDS.get(token["repeat"]) or (int(numbers[0]), int(numbers[-1]) if numbers[-1] else None)
        order = -1 if token["lazy"] else 1

        def build(after: int, is_nested: bool) -> int:
            first = after
            if most is None:
                first = self._add(State(()))
                remembers = self._remembers and is_group and not (is_nested or token["lazy"])
                self._states[first] = State((part(first, True), after)[::order], remembers=remembers)
            for _ in range(least, most or 0):
                first = self._add(State((part(first, is_nested or most != 1), after)[::order]))
            for _ in range(least):
                first = part(first, is_nested or most != 1)
            return first

        return build

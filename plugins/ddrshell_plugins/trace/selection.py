"""The filters of `!snapformat -s`, such as `j9vm{entry},j9mm.50-60` and `j9jit&!j9jit.44`."""

import re
from collections.abc import Callable

from ddrshell.api import ShellError
from ddrshell.model.trace import TYPES, Formats, Tracepoint

Test = Callable[[Tracepoint], bool]
TOKEN = re.compile(r"[()&|!,]|[^()&|!,\s]+")
TERM = re.compile(r"(?P<component>\w*)(?:\.(?P<first>\d{1,9})(?:-(?P<last>\d{1,9}))?|\{(?P<type>\w+)\})?")
MAX_TOKENS = 200


class Selection:
    def __init__(self, text: str, formats: Formats) -> None:
        self._text, self._formats, self._tokens = text, formats, TOKEN.findall(text)
        if len(self._tokens) > MAX_TOKENS:
            raise ShellError(f"the filter has {len(self._tokens):,} parts; the limit is {MAX_TOKENS}")
        self.matches = self._alternatives()
        if self._tokens:
            raise self._misuse(f"'{self._tokens[0]}' is not expected")

    def _alternatives(self) -> Test:
        tests = [self._conjunction()]
        while self._takes("|") or self._takes(","):
            tests.append(self._conjunction())
        return lambda tracepoint: any(test(tracepoint) for test in tests)

    def _conjunction(self) -> Test:
        tests = [self._operand()]
        while self._takes("&"):
            tests.append(self._operand())
        return lambda tracepoint: all(test(tracepoint) for test in tests)

    def _operand(self) -> Test:
        if self._takes("!"):
            negated = self._operand()
            return lambda tracepoint: not negated(tracepoint)
        if self._takes("("):
            inner = self._alternatives()
            if not self._takes(")"):
                raise self._misuse("a bracket is not closed")
            return inner
        if not self._tokens:
            raise self._misuse("it ends too soon")
        return self._term(self._tokens.pop(0))

    def _term(self, word: str) -> Test:
        if (term := TERM.fullmatch(word)) is None:
            raise self._misuse(f"'{word}' is not like j9vm, j9vm.10, j9vm.10-20 or j9vm{{entry}}")
        component, kind = term["component"].lower(), (term["type"] or "").capitalize()
        if kind and kind not in map(str.capitalize, TYPES):
            raise self._misuse(f"'{term['type']}' is not one of {', '.join(TYPES).lower()}")
        if kind and not self._formats.files:
            raise self._misuse("only the JDK's .dat files tell a tracepoint's type; give --java-home")
        numbers = range(int(term["first"]), int(term["last"] or term["first"]) + 1) if term["first"] else None
        return lambda tracepoint: (
            component in ("", "all", tracepoint.component.lower())
            and (numbers is None or tracepoint.number in numbers)
            and (not kind or (self._formats.message(tracepoint).type or "").capitalize() == kind)
        )

    def _takes(self, token: str) -> bool:
        is_next = self._tokens[:1] == [token]
        if is_next:
            del self._tokens[0]
        return is_next

    def _misuse(self, complaint: str) -> ShellError:
        return ShellError(f"cannot use the filter '{self._text}': {complaint}")

"""A Python prompt on a session."""

import code
import re
import rlcompleter
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import count, takewhile
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.lexers import PygmentsLexer

import ddrshell
from ddrshell.api.session import Session
from ddrshell.shell.render.renderers import wants_colour

BANNER = """\
Python on this dump. Ctrl-D goes back. help(session) says more.
  session.value("java.lang.System.out")    session.threads()    run("!deadlock")"""


class _NameCompleter(Completer):
    def __init__(self, names: dict[str, Any]) -> None:
        self._completer = rlcompleter.Completer(names)

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        word = re.split(r"[^\w.]", document.text_before_cursor)[-1]
        offers = takewhile(bool, (self._completer.complete(word, state) for state in count())) if word else ["    "]
        return (Completion(text or "", -len(word)) for text in offers)


class _Console(code.InteractiveConsole):
    def __init__(self, names: dict[str, Any]) -> None:
        from pygments.lexers.python import PythonLexer

        super().__init__(names)
        lexer = PygmentsLexer(PythonLexer) if wants_colour(sys.stdout) else None
        self._prompt = partial(
            PromptSession[str], completer=_NameCompleter(names), complete_while_typing=False, lexer=lexer
        )
        self._terminal = self._prompt() if sys.stdin.isatty() else None

    def raw_input(self, prompt: str = "") -> str:
        return self._terminal.prompt(prompt) if self._terminal else input()


def python_prompt(session: Session) -> None:
    names = {"session": session, "ddrshell": ddrshell, "run": partial(ddrshell.run, session)}
    names |= {"exit": sys.exit, "quit": sys.exit}  # The usual ones close standard input, which the shell needs.
    warned, session.warns = session.warns, True
    try:
        with suppress(SystemExit):
            _Console(names).interact(BANNER * sys.stdin.isatty(), exitmsg="")
    finally:
        session.warns = warned
        names.clear()  # This closes the files that the user has left open.

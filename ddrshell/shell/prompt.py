"""The interactive prompt."""

import os
import sys
from pathlib import Path

import platformdirs
from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.output import ColorDepth, create_output

from ddrshell.api.session import Session
from ddrshell.model.services import Service
from ddrshell.plumbing.errors import with_notes
from ddrshell.plumbing.text import printable
from ddrshell.plumbing.version import __version__
from ddrshell.shell.background_completion import Cancellable
from ddrshell.shell.completion import ShellCompleter
from ddrshell.shell.dispatcher import Dispatcher
from ddrshell.shell.render.colours import ShellLexer
from ddrshell.shell.render.paging import Pager
from ddrshell.shell.render.renderers import TextRenderer, wants_colour, warn


def interact(dispatcher: Dispatcher) -> None:
    def is_being_typed(document: Document) -> bool:
        return prompt.app.is_running and not prompt.app.is_done and prompt.default_buffer.text == document.text

    colour = wants_colour(sys.stderr)
    prompt: PromptSession[str] = PromptSession(
        history=_history(),
        completer=Cancellable(ShellCompleter(dispatcher), is_being_typed),
        complete_in_thread=True,
        complete_while_typing=False,
        lexer=PygmentsLexer(ShellLexer) if colour else None,
        auto_suggest=AutoSuggestFromHistory() if colour else None,
        color_depth=None if colour else ColorDepth.MONOCHROME,
        output=create_output(always_prefer_tty=True),
    )
    pager = _pager(dispatcher)
    _greet(dispatcher.session)
    while True:
        try:
            usual = "ddr (altered)> " if dispatcher.session.changes else "ddr> "
            typed = prompt.prompt("foreach> " if dispatcher.elements.is_open else usual)
        except KeyboardInterrupt:
            dispatcher.elements.is_open = False
            continue
        except EOFError:
            return
        try:
            dispatcher.renderer.reader_left = False
            if pager:
                pager.restart()
            dispatcher.run_all(typed.splitlines() or [""])
        except KeyboardInterrupt as interrupt:
            print("\n" + printable(with_notes("interrupted", interrupt)), file=sys.stderr)


def _greet(session: Session) -> None:
    if session.has_dump:
        subject = f"{session.vm.family} {'core' if session.has(Service.PROCESS) else 'file'} {session.core.path}"
        start = "'!analyze' says why this dump exists"
    else:
        subject, start = "no dump is open", "'open FILE' opens one"
    print(printable(f"ddrshell {__version__}: {subject}"), file=sys.stderr)
    print(f"{start}, and 'help' lists the commands.", file=sys.stderr)


def _pager(dispatcher: Dispatcher) -> Pager | None:
    renderer = dispatcher.renderer
    if not isinstance(renderer, TextRenderer) or not sys.stdout.isatty() or os.environ.get("DDRSHELL_NO_PAGER"):
        return None
    pager = Pager(sys.stdout)
    renderer.before_line = pager.before
    return pager


def _history() -> History:
    path = Path(os.environ.get("DDRSHELL_HISTORY") or platformdirs.user_state_path("ddrshell") / "history")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
    except OSError as error:
        warn(f"history will not be kept: {path}: {error.strerror}")
        return InMemoryHistory()
    return FileHistory(path)

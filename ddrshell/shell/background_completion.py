"""Lets a completion that runs in a thread be given up, so that a search of a large dump never holds up the prompt."""

import sys
from collections.abc import Callable, Iterable
from types import FrameType

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

# Any long search calls into one of these again and again, and may be ended there as Ctrl-C would end it.
CHECKPOINTS = ("ddrshell.target.memory", "ddrshell.plumbing.progress")


class _Cancelled(BaseException):
    pass


class Cancellable(Completer):
    """A completer whose search ends once `is_wanted` turns false.

    The prompt joins its threads before it returns, so no command runs beside a completion.
    """

    def __init__(self, completer: Completer, is_wanted: Callable[[Document], bool]) -> None:
        self._completer, self._is_wanted = completer, is_wanted

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        def check(frame: FrameType, event: str, _: object) -> None:
            if event == "call" and frame.f_globals.get("__name__") in CHECKPOINTS and not self._is_wanted(document):
                raise _Cancelled

        sys.setprofile(check)
        try:
            return list(self._completer.get_completions(document, complete_event))
        except _Cancelled:
            return []
        finally:
            sys.setprofile(None)

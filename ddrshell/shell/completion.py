"""Completes commands, options, threads, classes and the fields along a path."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document

from ddrshell.analysis.expressions.evaluate import member_names
from ddrshell.analysis.expressions.values import Address, Gathered, NativeValue, Value
from ddrshell.analysis.sql.completion import completions
from ddrshell.analysis.sql.lexing import split_query
from ddrshell.model.classes import JavaClass, Namesakes
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread, RunningThreads
from ddrshell.plumbing.errors import ShellError
from ddrshell.shell.command import Command, Parameter
from ddrshell.shell.dispatcher import Dispatcher
from ddrshell.shell.filters import COMMANDS as FILTERS
from ddrshell.shell.jdmpview.aliases import FIRST_WORDS, rewritten, topics
from ddrshell.shell.parse.command_names import resolve, type_commands
from ddrshell.shell.parse.words import SQL

MAX_COMPLETIONS = 500
NEXT_WORD = "\0"  # stands for the word at the cursor
MIN_TYPE_PREFIX = 2  # Thousands of types would bury the commands.


class ShellCompleter(Completer):
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        if (sql := SQL.fullmatch(document.text_before_cursor)) and split_query(sql[1], FILTERS) == (sql[1], ""):
            yield from self._sql_completions(sql[1], document.text_after_cursor)
            return
        *before, word = _words(document.text_before_cursor.rpartition("|")[2])
        registry, session, command = self._dispatcher.registry, self._dispatcher.session, None
        if before:
            with suppress(ShellError):
                # An alias may run another command once it has an argument.
                words = rewritten([*before, NEXT_WORD], registry.words())[0]
                command, before = resolve(registry, session, [known for known in words if known != NEXT_WORD])
        parameter = _parameter_after(command, before[1:]) if command and not word.startswith("-") else None
        if (before and before[-1] in (">", ">>")) or (parameter and parameter.type is Path):
            yield from PathCompleter(expanduser=True).get_completions(Document(word), complete_event)
            return
        with suppress(ShellError):  # A damaged dump or a half-typed path has nothing to offer.
            if not before or (command and command.name == "help"):
                offers = self._command_names(word.lower().removeprefix("!"))
            elif command is None and len(before) == 1:
                offers = [topic for topic in topics(before[0]) if topic.startswith(word.lower())]
            elif command and word.startswith("-"):
                offers = [option.flag for option in command.options if option.flag.startswith(word)]
            elif parameter and parameter.choices:
                offers = [choice for choice in parameter.choices if choice.lower().startswith(word.lower())]
            else:
                values = self._argument_values(parameter, word)
                offers = sorted({text for text in values if text.lstrip('"').startswith(word.lstrip('"'))})
            for text in islice(filter(str.isprintable, offers), MAX_COMPLETIONS):
                yield Completion(text, -len(word), display=text[max(word.rfind("."), word.rfind(">")) + 1 :])

    def _command_names(self, typed: str) -> list[str]:
        """Return the commands and C types that start so, and jdmpview's aliases if no command does."""
        names = [name for name in self._dispatcher.registry.names() if name.lstrip("!").startswith(typed)]
        if len(typed) >= MIN_TYPE_PREFIX:
            aliases = [] if names else FIRST_WORDS
            others = [*aliases, *type_commands(self._dispatcher.session)]
            names += [name for name in others if name.lstrip("!").startswith(typed)]
        return list(dict.fromkeys(names))

    def _sql_completions(self, before: str, after: str) -> Iterator[Completion]:
        session = self._dispatcher.session
        with suppress(ShellError):
            word, offers = completions(session.vm, before, after, session.sql.attached)
            for text in islice(filter(str.isprintable, offers), MAX_COMPLETIONS):
                yield Completion(text, -len(word))

    def _argument_values(self, parameter: Parameter | None, word: str) -> Iterable[str]:
        session = self._dispatcher.session
        if parameter is None:
            return ()
        if parameter.type in (JavaThread, RunningThreads):
            threads = session.vm.threads.all()
            return (f'"{thread.name}"' if re.search(r"[\s|]", thread.name) else thread.name for thread in threads)
        if parameter.name in ("as_", "c_type"):
            return [word + name[1 + len(word) :] for name in type_commands(session) if name.startswith(word.lower(), 1)]
        if parameter.type not in (Value, NativeValue, Address, JavaObject, JavaClass, Namesakes, Gathered):
            return ()
        names = [_up_to_next_part(name, word) for name in session.vm.classes.by_name() if not name.endswith("]")]
        if word[:1].isupper() and "." not in word:
            names += [name.rpartition(".")[2] for name in session.vm.classes.by_name() if not re.search(r"[]/]", name)]
        path, dot, _ = word.rpartition("->" if word.rfind("->") > word.rfind(".") else ".")
        if dot and parameter.type not in (JavaClass, Namesakes):
            with suppress(ShellError):
                names += [f"{path}{dot}{name}" for name in member_names(session.evaluate(path), session.vm)]
        return names


def _words(text: str) -> list[str]:
    """Split text into words. The last is being typed, so it may be empty or have an open quote."""
    words = re.findall(r'"[^"]*"?|\S+', text)
    return words if words and text.endswith(words[-1]) else [*words, ""]


def _up_to_next_part(name: str, word: str) -> str:
    """Cut a class's name after the package being typed, so that `java.` offers `java.util.` and not its classes."""
    separator = "/" if "/" in word else "."
    name = name.replace(".", separator)
    end = name.find(separator, len(word))
    return name if end < 0 else name[: end + 1]


def _parameter_after(command: Command, words: list[str]) -> Parameter | None:
    """Return the parameter that the next word would go to."""
    position, awaiting = 0, None
    for word in words:
        option = command.option(word)
        position += awaiting is None and option is None
        awaiting = option if option and option.type is not bool else None
    if awaiting or not command.positionals:
        return awaiting
    return command.positionals[min(position, len(command.positionals) - 1)]

"""Turns a typed word into the value that a parameter's annotation asks for."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ddrshell.analysis.expressions.crash_log_values import LoggedNumber, StoredWord, logged_number, stored_word
from ddrshell.analysis.expressions.lookup import find_thread, running_threads
from ddrshell.analysis.expressions.syntax import read_number
from ddrshell.analysis.expressions.values import Address, Gathered, NativeValue, Value
from ddrshell.api.session import Session
from ddrshell.model.classes import JavaClass, JavaMethod, Namesakes
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread, RunningThreads
from ddrshell.plumbing.errors import ShellError


class Conversion(NamedTuple):
    placeholder: str | None  # for the value of an option, in a usage line
    convert: Callable[[Session, str], Any]


def expanded_path(word: str) -> Path:
    return Path(os.path.expanduser(word))


def _integer(_: Session, word: str) -> int:
    number = read_number(word.removeprefix("-"))
    if number is None:
        raise ShellError(f"'{word}' is not a number")
    return -number if word.startswith("-") else number


def _boolean(_: Session, word: str) -> bool:
    if word.lower() not in ("true", "false"):
        raise ShellError(f"'{word}' is neither true nor false")
    return word.lower() == "true"


def _method(session: Session, word: str) -> JavaMethod:
    from ddrshell.analysis.expressions.methods import find_method

    return find_method(session.vm, word)


def _namesakes(session: Session, word: str) -> Namesakes:
    classes = session.classes(word)
    return Namesakes(classes if len(classes) > 1 else [session.evaluate(word).as_class(session.vm)])


CONVERSIONS: dict[Any, Conversion] = {
    str: Conversion(None, lambda _, word: word),
    Gathered: Conversion("EXPR", lambda _, word: word),
    bool: Conversion(None, _boolean),
    int: Conversion("N", _integer),
    LoggedNumber: Conversion("N", lambda _, word: logged_number(word)),
    Path: Conversion("FILE", lambda _, word: expanded_path(word)),
    Value: Conversion("EXPR", lambda session, word: session.evaluate(word)),
    NativeValue: Conversion("EXPR", lambda session, word: session.evaluate(word)),
    StoredWord: Conversion("EXPR", lambda session, word: stored_word(word, session.evaluate)),
    Address: Conversion("ADDRESS", lambda session, word: session.evaluate(word).as_address()),
    JavaObject: Conversion("EXPR", lambda session, word: session.evaluate(word).as_object(session.vm)),
    JavaClass: Conversion("CLASS", lambda session, word: session.evaluate(word).as_class(session.vm)),
    Namesakes: Conversion("CLASS", _namesakes),
    JavaMethod: Conversion("METHOD", _method),
    JavaThread: Conversion("THREAD", lambda session, word: find_thread(session.vm, word)),
    RunningThreads: Conversion("THREAD", lambda session, word: running_threads(session.vm, word)),
}

"""Which command some words mean: a plugin or a built-in, and failing that a C type of the dump."""

from ddrshell.api.session import Session
from ddrshell.model.services import Service
from ddrshell.plumbing.errors import ShellError
from ddrshell.shell.command import Command
from ddrshell.shell.jdmpview.aliases import FIRST_WORDS
from ddrshell.shell.jdmpview.lacking import find_lack
from ddrshell.shell.registry import Registry


def _has_types(session: Session) -> bool:
    return session.has_dump and session.has(Service.TYPES)


def type_commands(session: Session) -> list[str]:
    return sorted(f"!{word}" for word in session.vm.shapes.by_word) if _has_types(session) else []


def taken_words(registry: Registry) -> frozenset[str]:
    """Return the words that name a command or an alias, and so cannot name a C type."""
    return registry.words() | {word.removeprefix("!") for word in FIRST_WORDS}


def resolve(registry: Registry, session: Session, words: list[str]) -> tuple[Command, list[str]]:
    """Return the command that the words start with, and the words as that command takes them."""
    first, *rest = words
    if first.lower().removeprefix("!") in registry.words():
        return registry.require(first), words
    if first.startswith("!") and _has_types(session) and (name := session.vm.shapes.find(first[1:])):
        return registry.require("struct"), ["!struct", "--as", name, *rest]
    if lack := find_lack(words, registry.words()):
        raise ShellError(lack)
    return registry.require(first, [*FIRST_WORDS, *type_commands(session)]), words

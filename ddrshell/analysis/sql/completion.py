"""What may follow in a query that is half typed. It reads classes only, never the heap."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ddrshell.analysis.sql import names
from ddrshell.analysis.sql.names import EXACT, TABLES, identifier
from ddrshell.model.classes import JavaClass
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import ShellError

NAME = r'(?:"[^"]*"|[\w$]+)'
TYPED = re.compile(rf'(?P<path>(?:{NAME}\.)*)(?P<word>"[^"]*|[\w$]*)$')
BEFORE_TABLE = re.compile(r"\b(?:from|join|describe|summarize)\s+$", re.IGNORECASE)
SOURCE = re.compile(rf"\b(?:from|join)\s+({NAME}(?:\.{NAME})*)(?=(?:\s+(?:as\s+)?(\w+))?)", re.IGNORECASE)
OF_OBJECTS = (*names.BUILT_INS, names.VALUE)
# The words of SQL that fields are most often named like.
RESERVED = {"table", "group", "order", "end", "from", "to", "in", "all", "array", "limit", "offset", "left", "right"}
RESERVED |= {"default", "check", "column", "desc", "inner", "outer", "select", "when", "where", "window", "primary"}


def completions(vm: Vm, before: str, after: str, attached: Iterable[str]) -> tuple[str, list[str]]:
    """Return the word at the cursor, and what could replace it."""
    matches = (TYPED.match(before, at) for at in range(len(before) + 1) if not before.count('"', 0, at) % 2)
    if not (typed := next(filter(None, matches), None)):
        return "", []
    word, path = typed["word"], _parts(typed["path"])
    if BEFORE_TABLE.search(before, 0, typed.start()):
        offers: Iterable[str] = _table_names(vm, word, [] if path else [EXACT, *attached])
    else:
        offers = map(_quoted_if_needed, _column_names(vm, SOURCE.findall(before + after), path, {EXACT, *attached}))
    wanted = word.lstrip('"').lower()
    return word, sorted({text for text in offers if text.lstrip('"').lower().startswith(wanted)})


def _parts(text: str) -> list[str]:
    return [part.strip('"') for part in re.findall(NAME, text)]


def _quoted_if_needed(name: str) -> str:
    return name if name.isidentifier() and name.lower() not in RESERVED else identifier(name)


def _table_names(vm: Vm, word: str, prefixes: list[str]) -> Iterator[str]:
    if not word.startswith('"'):
        yield from [*TABLES, *(f"{prefix}." for prefix in prefixes)]
    if not word or not vm.has(Service.CLASSES):
        return
    for name in vm.classes.by_name():
        if word[0].isupper():
            yield _quoted_if_needed(name.rpartition(".")[2])
        else:  # `"java.` offers `"java.util.`, not each of its classes.
            end = name.find(".", len(word.lstrip('"')))
            yield identifier(name) if end < 0 else f'"{name[: end + 1]}'


def _column_names(vm: Vm, sources: list[tuple[str, str]], path: list[str], prefixes: set[str]) -> Iterator[str]:
    for source, alias in sources:
        *before, last = _parts(source)
        name = ".".join([*(part for part in before if part.lower() not in prefixes), last])
        steps = path[1:] if path and path[0].lower() in (alias.lower(), last.lower()) else path
        if name in TABLES:
            columns = TABLES[name].split()
            if not steps or steps[0] in columns:
                yield from OF_OBJECTS if steps else columns
            continue
        with suppress(ShellError):
            for java_class in names.classes_for(vm, name)[:1]:
                yield from _columns_after_path(vm, java_class, steps)


def _columns_after_path(vm: Vm, java_class: JavaClass, steps: list[str]) -> list[str]:
    for step in steps:
        field = names.field_columns(java_class).get(step)
        if not field or not field.is_reference:
            return []
        if not (classes := vm.classes.named(field.type_name)):
            return list(OF_OBJECTS)
        java_class = classes[0]
    return [*names.class_columns(java_class), *OF_OBJECTS]

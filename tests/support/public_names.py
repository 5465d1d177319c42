"""The Python names that the manual lists, and those that the classes of the API have."""

import ast
import inspect
import re
from importlib import import_module

import ddrshell.api.facts
from support.manual import DOCS

# The classes that are not exported, by the attribute of a session through which the manual knows them.
PARTS = {
    "session.heap": ("ddrshell.analysis.heap.queries", "Heap"),
    "session.locks": ("ddrshell.api.locks", "SessionLocks"),
    "session.health": ("ddrshell.analysis.facts.health", "Health"),
    "session.sql": ("ddrshell.api.sql", "Sql"),
    "session.problems": ("ddrshell.plumbing.problems", "Problems"),
}
ALIASES = {"Case": "case", "Facts": "case.facts"}
INTERNAL = re.compile(r"Internal, and may change: ([^.]*)\.")


def manual():
    """Return the text of the pages that define the API, without their examples."""
    text = "\n".join((DOCS / page).read_text() for page in ("python.md", "plugins.md"))
    return re.sub(r"```.*?```", "", text, flags=re.DOTALL)


def names_in(text):
    """Return the names that start a span of code, or follow a dot in one. Parameters are not among them."""
    spans = (re.sub(r"\(.*\)", "", span) for span in re.findall(r"`([^`\n]+)`", text))
    return {name for span in spans if re.fullmatch(r"[\w.]+=?(\[.*)?", span) for name in re.findall(r"\w+", span)}


def exported():
    return {name: getattr(module, name) for module in (ddrshell.api, ddrshell.api.facts) for name in module.__all__}


def api_classes():

    classes = {name: value for name, value in exported().items() if inspect.isclass(value)}
    return classes | {part: getattr(import_module(module), name) for part, (module, name) in PARTS.items()}


def listed_for(name):
    """Return what the manual lists for a class: in a table that it heads, or in its own row of a table of classes."""
    listed = set()
    for table in re.findall(r"(?:^\|.*\n)+", manual(), re.MULTILINE):
        (title, *_), *rows = (line.split("|", 2)[1:] for line in table.splitlines())
        for first, rest in rows:
            if f"`{name}`" in title or f"`{ALIASES.get(name)}`" in title:
                listed |= names_in(first)
            if f"`{name}`" in first and title.strip() == "Class":
                listed |= names_in(rest)
    return listed


def attributes_of(cls):
    """Return the names without an underscore that a class defines, or inherits from one outside the API."""
    names, others = set(), set(api_classes().values()) - {cls}
    for base in cls.__mro__:
        if base in others:
            break
        if base.__module__.startswith("ddrshell"):
            tree = ast.parse(inspect.getsource(base))
            stored = (
                node for node in ast.walk(tree) if isinstance(node, ast.Attribute) and type(node.ctx) is ast.Store
            )
            names |= {node.attr for node in stored if ast.unparse(node.value) == "self"}
            names |= {*vars(base), *vars(base).get("__annotations__", ())}
    return {name for name in names if not name.startswith("_")}


def marked_internal(cls):
    marked = INTERNAL.search(vars(cls).get("__doc__") or "")
    return set(re.findall(r"\w+", marked[1])) if marked else set()

"""Shortens the packages in Java names, as loggers do: `java.util.concurrent.Semaphore` to `j.u.c.Semaphore`."""

import re
from collections.abc import Iterable

from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.text import matcher, width_of

# A quoted text, a command and an option are matched first, and so stay whole. A name within a path does not match.
NAME = re.compile(
    r""""(?:\\.|[^"\\])*"?|(?<!\S)'[^']*'|(?<!\S)(?:![a-z]\w*(?: \S+)*|-\w\S*)"""
    r"|(?<![^\s(<\[,])(?P<package>(?:[a-z][a-z0-9_]*\.){2,})(?=[A-Z$])"
)
INITIALS = re.compile(r"(?<![^\s*])(?:[a-z]\.)+")
MAX_CHOICES = 8


def shortened(text: str, width: int = 0) -> str:
    """Cut the parts of packages to their initials, the outermost first, until the text fits or none is left."""
    excess = width_of(text) - width
    if excess <= 0:
        return text
    packages = {match.start(): match["package"].split(".") for match in NAME.finditer(text) if match["package"]}
    for depth in range(max(map(len, packages.values()), default=0)):
        for parts in packages.values():
            if excess > 0 and depth < len(parts):
                excess -= len(parts[depth][1:])
                parts[depth] = parts[depth][:1]
    return NAME.sub(lambda match: ".".join(packages.get(match.start(), [match[0]])), text)


def is_short_for(short: str, name: str) -> bool:
    """Return whether `shortened` may have made one class's name of the other."""
    (*initials, simple), (*parts, last) = short.split("."), name.split(".")
    if simple != last or len(initials) != len(parts):
        return False
    return all(initial in (part, part[:1]) for initial, part in zip(initials, parts, strict=True))


def spelt_out(pattern: str, names: Iterable[str], whole: bool = False) -> str:
    """Return a pattern for `matcher` with its packages' initials in full, if only so it matches some of the names."""
    initials = INITIALS.search(pattern)
    if initials is None:
        return pattern
    matches, names = matcher(pattern, whole), list(names)
    if any(map(matches, names)):  # An obfuscator makes such packages.
        return pattern
    package = re.compile(r"(?<!\S)" + initials[0].replace(".", r"\w*\."))
    fitting = ((name, found[0]) for name in names if (found := package.search(name)))
    packages = sorted({full for name, full in fitting if matches(name.replace(full, initials[0], 1))})
    choices = [pattern[: initials.start()] + full + pattern[initials.end() :] for full in packages]
    if len(choices) > 1:
        raise ShellError(f"{pattern} is short for {len(choices)} names; pick one: {', '.join(choices[:MAX_CHOICES])}")
    return choices[0] if choices else pattern

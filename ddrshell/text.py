"""Text from a dump stays text."""


def printable(text: str) -> str:
    """Escapes whatever a terminal would act on or hide: controls, direction marks, lone surrogates."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def quoted(text: str, limit: int | None = None) -> str:
    """In double quotes, and cut to `limit` characters with the length stated."""
    body = text[:limit].replace("\\", "\\\\").replace('"', '\\"')
    return f'"{body}"' if limit is None or len(text) <= limit else f'"{body}"... ({len(text):,} characters)'


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"

"""What commands yield. Renderers turn records into text or JSON; commands never print."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from dataclasses import fields as members_of
from typing import Any, ClassVar, dataclass_transform

HEADING = "heading"
NOTE = "note"
TOTAL = "total"


@dataclass(frozen=True, order=True)
class Pointer:
    """An address. JSON has "0x…"; text has a command that works when pasted back, if one is given."""

    address: int
    command: str = field(default="", compare=False)

    def __str__(self) -> str:
        return f"{self.command} {self.address:#x}".lstrip()

    def __format__(self, specification: str) -> str:
        return format(str(self), specification)


class Bar(float):
    """A share, from 0 to 1, as a table's cell: a percentage, and on a terminal a bar too."""

    def __str__(self) -> str:
        return f"{self:6.1%}"


@dataclass_transform(kw_only_default=True)
class Fields:
    """The type of a kind of record: `class Depth(Fields, kind="depth")`, with an annotation for each field.

    In JSON a name loses a trailing underscore, so that `class_` is `class`.
    """

    kind: ClassVar[str]
    _names: ClassVar[dict[str, str]]
    _is_renamed: ClassVar[bool]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind:
            cls.kind = kind
        made = dataclass(kw_only=True, eq=False, repr=False, match_args=False)(cls)
        cls._names = {member.name: member.name.removesuffix("_") for member in members_of(made)}  # type: ignore[arg-type]
        cls._is_renamed = any(name != public for name, public in cls._names.items())

    def as_dict(self) -> dict[str, Any]:
        if not self._is_renamed and len(vars(self)) == len(self._names):
            return vars(self).copy()
        return {public: getattr(self, name) for name, public in self._names.items()}


@dataclass
class Record:
    """Internal, and may change: is_caveat, is_result, language, typed."""

    kind: str
    fields: dict[str, Any]
    lines: Sequence[str] = ()
    cells: Mapping[str, object] | None = None
    language: str | None = None  # a Pygments lexer's name, for lines of code
    is_caveat: bool = False
    typed: Fields | None = None  # what `fields` was made from, unless they were given loosely

    @property
    def is_result(self) -> bool:
        """Return False for a record that only arranges, explains or adds up the others."""
        return self.kind not in (HEADING, NOTE, TOTAL)


def record(kind: str | Fields, text: str | Iterable[str], /, **fields: Any) -> Record:
    """Return a record that is shown as one line or several. Control characters are escaped, newlines too.

    Fields are JSON values, Pointers, JavaObjects (as addresses), JavaThreads and JavaClasses (as names).
    """
    lines = [text] if isinstance(text, str) else list(text)
    if isinstance(kind, Fields):
        return Record(kind.kind, kind.as_dict() | fields if fields else kind.as_dict(), lines, typed=kind)
    return Record(kind, fields, lines)


def row(kind: str | Fields, cells: Mapping[str, object], /, **fields: Any) -> Record:
    """Return a record that is shown in a table. `cells` maps column titles to values; integers are aligned right."""
    if isinstance(kind, Fields):
        return Record(kind.kind, kind.as_dict() | fields, cells=cells, typed=kind)
    return Record(kind, fields, cells=cells)


def note(message: str, **fields: Any) -> Record:
    """Return a remark on an answer, such as that nothing was found."""
    return record(NOTE, message, message=message, **fields)


def caveat(message: str, **fields: Any) -> Record:
    """Return a note on what an answer does not cover. No filter drops it."""
    return Record(NOTE, {"message": message.strip(), **fields}, [message], is_caveat=True)


def omitted(total: int, limit: int | None, remedy: str = "--all") -> list[Record]:
    """Return a list with the caveat for the rows beyond a limit, or an empty one if there are none."""
    if limit is None or total <= limit:
        return []
    return [caveat(f"{remedy} shows the other {total - limit:,}.", omitted=total - limit)]


def heading(*lines: str) -> Record:
    """Return text that only arranges the records around it. JSON and pipelines leave it out."""
    return record(HEADING, lines or [""])


def labelled(pairs: Iterable[tuple[str, object]], indent: int = 2) -> list[str]:
    """Return lines of label and value, with the values aligned. A pair whose value is None is left out."""
    shown = [(label, value) for label, value in pairs if value is not None]
    width = max((len(label) for label, _ in shown), default=0)
    return [f"{' ' * indent}{label:<{width}}  {value}" for label, value in shown]

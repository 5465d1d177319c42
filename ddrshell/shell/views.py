"""Finds the views of a class by file name, and loads each when an object first needs it."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ddrshell.errors import Damaged, ShellError
from ddrshell.jvm.objects import JavaObject
from ddrshell.records import Record
from ddrshell.session import Session
from ddrshell.shell.render import json_form, plain_lines, warn

View = Callable[[Session, JavaObject], Iterable[Record]]


class Views:
    """The view of `com.shop.Order` is the function `view` in `views/com.shop.Order.py`, in a folder of plugins."""

    def __init__(self, folders: Iterable[Path], load: Callable[[str, Path], View]) -> None:
        self._load = load
        self._files: dict[str, Path] = {}
        for folder in folders:
            for file in (folder / "views").glob("[!_.]*.py"):
                self._files.setdefault(file.stem, file)
        self._loaded: dict[str, View] = {}

    def of(self, session: Session, found: JavaObject) -> Iterator[Record]:
        """The records of each view that applies, with the most specific class first."""
        for name in dict.fromkeys(supertype.name for supertype in found.java_class.supertypes()):
            if name in self._files:
                yield from self._run(name, session, found)

    def _run(self, name: str, session: Session, found: JavaObject) -> list[Record]:
        records = []
        try:
            if name not in self._loaded:
                self._loaded[name] = self._load(name, self._files[name])
            for shown in self._loaded[name](session, found):
                json.dumps(shown.fields, default=json_form, allow_nan=False)  # Later, it would cost the whole report.
                records.append(Record(shown.kind, {"view": name, **shown.fields}, list(map(str, plain_lines(shown)))))
        except ShellError as error:
            address = error.address if isinstance(error, Damaged) else None
            session.problems.report(f"the view of {found.address:#x} as a {name}: {error}", address or found.address)
        except (Exception, SystemExit) as error:
            warn(f"the view {self._files[name]} is broken: {type(error).__name__}: {error}")
        return records

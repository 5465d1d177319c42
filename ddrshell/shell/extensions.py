"""Plugins' views, value readers and rules. Each is found by its file's name, and loaded when it is first needed."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from ddrshell.api.extensions import Extensions, Rule
from ddrshell.api.findings import Case, Finding
from ddrshell.api.records import Record
from ddrshell.api.session import Session
from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.errors import Damaged, NoSuchField, ShellError
from ddrshell.shell.plugin_files import PluginFile, extensions_in
from ddrshell.shell.render.renderers import json_form, plain_lines, warn


class PluginExtensions(Extensions):
    """`views/com.shop.Order.py` has `view`, `readers/com.shop.Money.py` has `read`, and `rules/NAME.py` `findings`."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._files = cache(lambda kind: extensions_in(folders, kind))
        self._load = cache(PluginFile.load)

    def views(self, session: Session, found: JavaObject) -> list[Record]:
        """The records of each view that applies, with the most specific class first."""
        records = []
        for file in self._for_class("views", found):
            with _contained(session, "view", file, found):
                for shown in self._load(file).view(session, found):
                    json.dumps(shown.fields, default=json_form, allow_nan=False)  # Later, it would cost the report.
                    lines = list(map(str, plain_lines(shown)))
                    records.append(Record(shown.kind, {"view": file.name, **shown.fields}, lines))
        return records

    def read(self, session: Session, found: JavaObject) -> Any:
        for file in self._for_class("readers", found):
            with _contained(session, "reader", file, found):
                return self._load(file).read(session, found)
        return found

    def rules(self) -> dict[str, Rule]:
        rules = {}
        for name, file in self._files("rules").items():
            try:
                module = self._load(file)
                rules[name] = Rule(partial(_findings, module.findings, file), getattr(module, "NEEDS_HEAP", False))
            except (Exception, SystemExit) as error:
                warn(f"the rule {file.path} is broken: {type(error).__name__}: {error}")
        return rules

    def _for_class(self, kind: str, found: JavaObject) -> list[PluginFile]:
        files = self._files(kind)
        names = dict.fromkeys(supertype.name for supertype in found.java_class.supertypes()) if files else ()
        return [files[name] for name in names if name in files]


def _findings(rule: Callable[[Case], Iterable[Finding]], file: PluginFile, case: Case) -> Iterator[Finding]:
    """A rule that fails has not examined its subject, so the answer is partial."""
    try:
        yield from rule(case)
    except (ShellError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise ShellError(f"{file.path} is broken: {type(error).__name__}: {error}") from error


@contextmanager
def _contained(session: Session, kind: str, file: PluginFile, found: JavaObject) -> Iterator[None]:
    """Damage is a problem, and a fault of the plugin's a warning. Neither ends the command."""
    try:
        yield
    except NoSuchField as error:
        warn(f"the {kind} {file.path} is broken: {error}")
    except ShellError as error:
        address = error.address if isinstance(error, Damaged) else None
        session.problems.report(f"the {kind} of {found.address:#x} as a {file.name}: {error}", address or found.address)
    except (Exception, SystemExit) as error:
        warn(f"the {kind} {file.path} is broken: {type(error).__name__}: {error}")

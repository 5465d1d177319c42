"""Plugins' views, value readers and rules. Each is found by its file's name, and loaded when it is first needed."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ddrshell.api.extensions import Extensions, Rule
from ddrshell.api.records import Record
from ddrshell.api.session import Session
from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.errors import Damaged, NoSuchField, ShellError
from ddrshell.shell.plugin_files import PluginFile, extensions_in
from ddrshell.shell.render.renderers import json_form, plain_lines, warn

if TYPE_CHECKING:
    from ddrshell.analysis.verdict.findings import Finding
    from ddrshell.api.findings import Case


class PluginExtensions(Extensions):
    """Calls `view` in `views/CLASS.py`, `read` in `readers/CLASS.py` and `findings` in `rules/NAME.py`."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._files = cache(lambda kind: extensions_in(folders, kind))
        self._load = cache(PluginFile.load)

    def views(self, session: Session, obj: JavaObject) -> list[Record]:
        """Return the records of each view that applies, with the most specific class first."""
        records = []
        for file in self._files_for_supertypes("views", obj):
            with _contained(session, "view", file, obj):
                for shown in self._load(file).view(session, obj):
                    json.dumps(shown.fields, default=json_form, allow_nan=False)  # Later, it would cost the report.
                    lines = list(map(str, plain_lines(shown)))
                    records.append(Record(shown.kind, {"view": file.name, **shown.fields}, lines))
        return records

    def read(self, session: Session, obj: JavaObject) -> Any:
        for file in self._files_for_supertypes("readers", obj):
            with _contained(session, "reader", file, obj):
                return self._load(file).read(session, obj)
        return obj

    def rules(self) -> dict[str, Rule]:
        rules = {}
        for name, file in self._files("rules").items():
            try:
                module = self._load(file)
                needs = list(getattr(module, "NEEDS", ()))
                if getattr(module, "NEEDS_HEAP", False):
                    needs.append("live_bytes")
                rules[name] = Rule(partial(_findings, module.findings, file), needs, file.path)
            except (Exception, SystemExit) as error:
                warn(f"the rule {file.path} is broken: {type(error).__name__}: {error}")
        return rules

    def _files_for_supertypes(self, kind: str, obj: JavaObject) -> list[PluginFile]:
        files = self._files(kind)
        names = dict.fromkeys(supertype.name for supertype in obj.java_class.supertypes()) if files else ()
        return [files[name] for name in names if name in files]


def _findings(rule: "Callable[[Case], Iterable[Finding]]", file: PluginFile, case: "Case") -> "Iterator[Finding]":
    """Yield a rule's findings. A rule that fails has not examined its subject, so that is an error."""
    try:
        yield from rule(case)
    except (ShellError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise ShellError(f"{file.path} is broken: {type(error).__name__}: {error}") from error


@contextmanager
def _contained(session: Session, kind: str, file: PluginFile, obj: JavaObject) -> Iterator[None]:
    """Report damage in the block as a problem, and a plugin's own fault as a warning. Neither ends the command."""
    try:
        yield
    except NoSuchField as error:
        warn(f"the {kind} {file.path} is broken: {error}")
    except ShellError as error:
        address = error.address if isinstance(error, Damaged) else None
        session.problems.report(f"the {kind} of {obj.address:#x} as a {file.name}: {error}", address or obj.address)
    except (Exception, SystemExit) as error:
        warn(f"the {kind} {file.path} is broken: {type(error).__name__}: {error}")

"""What plugins add besides commands. With no shell around a session there is nothing."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ddrshell.api.records import Record
from ddrshell.model.objects import JavaObject

if TYPE_CHECKING:
    from ddrshell.analysis.verdict.findings import Finding, NextStep
    from ddrshell.api.findings import Case
    from ddrshell.api.session import Session


class Rule(NamedTuple):
    findings: Callable[["Case"], Iterable["Finding | NextStep"]]
    needs: Sequence[str]  # the facts without which it cannot examine its subject
    path: Path


class Extensions:
    def views(self, session: "Session", obj: JavaObject) -> Iterable[Record]:
        return ()

    def read(self, session: "Session", obj: JavaObject) -> Any:
        """Return the object as plain data if a reader knows its class, or else the object itself."""
        return obj

    def rules(self) -> dict[str, Rule]:
        return {}

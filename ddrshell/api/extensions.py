"""What plugins add besides commands. With no shell around a session there is nothing."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from ddrshell.api.records import Record
from ddrshell.model.objects import JavaObject

if TYPE_CHECKING:
    from ddrshell.api.findings import Case, Finding
    from ddrshell.api.session import Session

Rule = Callable[["Case"], Iterable["Finding"]]


class Extensions:
    def views(self, session: "Session", found: JavaObject) -> Iterable[Record]:
        return ()

    def read(self, session: "Session", found: JavaObject) -> Any:
        """The object as plain data, if a reader knows its class; otherwise the object itself."""
        return found

    def rules(self) -> dict[str, Rule]:
        return {}

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from ddrshell.api import Fields, Record, Session, note, record


class AttachedFields(Fields, kind="attached"):
    name: str
    path: Path | None


def run(
    session: Session,
    file: Annotated[Path | None, "a core or an HPROF file; with none, those that are attached are listed"] = None,
    *,
    as_: Annotated[str, "NAME", "what its tables' names start with"] = "other",
) -> Iterator[Record]:
    """Open a second dump for '!sql', to ask what grew.

    Its tables are other.classes, other."java.lang.String" and so on. An address means nothing in another dump, so join
    on names and values.

    Example:
        !attach
    """
    if file:
        session.sql.attach(as_, file)
    for name, other in session.sql.attached.items():
        yield record(AttachedFields(name=name, path=other.path), f"{name}.TABLE reads {other.path}")
    if not session.sql.attached:
        yield note("No dump is attached.")

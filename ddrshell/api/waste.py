"""A session's survey of what its heap wastes. It is not public; `!waste` and the SQL table are."""

from typing import TYPE_CHECKING

from ddrshell.api.session import Session

if TYPE_CHECKING:
    from ddrshell.analysis.heap.waste.survey import Waste


def waste_of(session: Session) -> "Waste":
    from ddrshell.analysis.heap.waste.survey import Waste

    return session._kept(Waste, lambda: Waste(session._heap_stages()))

"""Every fact that a rule can ask for. Each is computed once, when it is first asked for.

A fact that the dump cannot give raises Unsupported. One that damage made partial reports its problems at every use.
In a fact, the program's data is always a Data, and never a plain str.
"""

from collections.abc import Sequence
from contextlib import suppress

from ddrshell.analysis.facts.catalogue.incident import IncidentFacts
from ddrshell.analysis.facts.catalogue.over_time import TimeFacts
from ddrshell.analysis.facts.summary import Figures, summed
from ddrshell.plumbing.errors import Unsupported


class Facts(IncidentFacts, TimeFacts):
    def summary(self) -> dict[tuple[object, ...], Figures]:
        """Return the facts that the dump has as figures, for `changes`. A key starts with the kind of its subject."""
        rows: list[tuple[tuple[object, ...], Sequence[int]]] = []
        with suppress(Unsupported):
            for thread, doing in self.work.activities.items():
                frames = tuple((frame.method.full_name, frame.line) for frame in self.frames[thread])
                rows.append((("thread", thread.java_id, doing, frames), [1]))
        with suppress(Unsupported):
            rows += [(("area", name), [area.used]) for name, area in self.areas.items() if area.used is not None]
            for group in self.loader_groups:
                rows.append((("loaders", group.name), [len(group.loaders), sum(group.loaders.values())]))
            rows += [(("class", group.name), total) for group, total in self.live_classes.items()]
            for holder in self.holders:
                owner = holder.path.owner if holder.path else None
                rows.append((("holder", holder.largest.class_name, owner), [holder.retained]))
        return summed(rows)

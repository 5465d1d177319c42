"""The wait graph as a Graphviz drawing."""

from ddrshell.api import WaitGraph, summary
from ddrshell.internal import held_words, printable


def dot(graph: WaitGraph) -> str:
    """Return the drawing's source. Threads are boxes and locks are ellipses; what is part of a cycle is red."""
    deadlocked = {thread for cycle in graph.cycles() for thread in cycle.threads}
    lines = ["digraph waits {", "  rankdir=LR;", '  node [fontname="sans-serif"];', '  edge [fontname="sans-serif"];']
    for thread in dict.fromkeys([*graph.wanted, *(holder for queue in graph.queues for holder in queue.wait.holders)]):
        lines.append(f"  t{thread.handle:x} [shape=box, label={_label(thread.name)}{_red(thread in deadlocked)}];")
    for number, (wait, waiting) in enumerate(graph.queues):
        red = _red(not deadlocked.isdisjoint(waiting))
        lines.append(f"  l{number} [label={_label(summary(wait.lock), hex(wait.lock.address))}{red}];")
        lines += [f"  t{t.handle:x} -> l{number} [label={wait.relation}{_red(t in deadlocked)}];" for t in waiting]
        if wait.lost_owner:
            lines.append(f"  lost{number} [shape=box, style=dashed, label={_label(wait.lost_owner)}];")
            lines.append(f'  l{number} -> lost{number} [label="held by"];')
        for holder in wait.holders:
            colour = red if holder in deadlocked else ""
            lines.append(f'  l{number} -> t{holder.handle:x} [label="{held_words(wait)}"{colour}];')
    return "\n".join([*lines, "}", ""])


def _red(wanted: bool) -> str:
    return ", color=red" if wanted else ""


def _label(*lines: str) -> str:
    escaped = (printable(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'

"""The wait graph as a Graphviz drawing."""

from ddrshell.describe import summary
from ddrshell.jvm.hangs import WaitGraph
from ddrshell.jvm.objects import JavaObject
from ddrshell.reports.hangs import held_words
from ddrshell.text import printable


def dot(graph: WaitGraph) -> str:
    """Threads are boxes and locks are ellipses; what is part of a cycle is red."""
    deadlocked = {thread for cycle in graph.cycles() for thread in cycle.threads}
    lines = ["digraph waits {", "  rankdir=LR;", '  node [fontname="sans-serif"];', '  edge [fontname="sans-serif"];']
    threads = dict.fromkeys([*graph.wanted, *(holder for queue in graph.queues for holder in queue.ownership.holders)])
    for thread in threads:
        lines.append(f"  t{thread.address:x} [shape=box, label={_label(thread.name)}{_red(thread in deadlocked)}];")
    for number, (wait, ownership, waiting) in enumerate(graph.queues):
        red = _red(not deadlocked.isdisjoint(waiting))
        label = _label(summary(JavaObject(graph.locking.vm.objects, wait.object)), hex(wait.object))
        lines.append(f"  l{number} [label={label}{red}];")
        lines += [f"  t{t.address:x} -> l{number} [label={wait.relation}{_red(t in deadlocked)}];" for t in waiting]
        if ownership.lost_owner:
            lines.append(f"  lost{number} [shape=box, style=dashed, label={_label(ownership.lost_owner)}];")
            lines.append(f'  l{number} -> lost{number} [label="held by"];')
        for holder in ownership.holders:
            colour = red if holder in deadlocked else ""
            lines.append(f'  l{number} -> t{holder.address:x} [label="{held_words(ownership)}"{colour}];')
    return "\n".join([*lines, "}", ""])


def _red(wanted: bool) -> str:
    return ", color=red" if wanted else ""


def _label(*lines: str) -> str:
    escaped = (printable(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'

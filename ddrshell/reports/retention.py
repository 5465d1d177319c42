"""What the whole heap adds to a report on one object."""

from ddrshell.describe import object_text, threads_text
from ddrshell.heap.model import Heap
from ddrshell.heap.sharing import sharing
from ddrshell.jvm.objects import JavaObject
from ddrshell.reports.element import ElementReport
from ddrshell.reports.paths import reachability_text
from ddrshell.session import Session
from ddrshell.text import counted


def add_reach(report: ElementReport, session: Session, found: JavaObject) -> None:
    heap = session.service(Heap)
    node, tree, reach = heap.node_of(found), heap.dominators(), heap.reach()
    strength, shares = reach.strength(node), sharing(reach, node)
    retained = int(tree.retained[node]) if strength.is_live else None
    dominator = reach.index.object(tree.dominators[node]) if tree.dominators[node] >= 0 else None
    report.fields |= {"live": strength.is_live, "reachability": strength.word, "retained": retained}
    report.fields |= {"dominator": dominator, "referencing_threads": shares.threads, "shared": shares.shared}
    why = "a static field or another global root reaches it" if shares.globally else "several threads reach it"
    among = session.problems.among("references")
    report.facts += [
        ("live", f"{'yes' if strength.is_live else 'no'}, {reachability_text(reach, node)}"),
        ("retains", retained and f"{counted(retained, 'byte')} in {counted(int(tree.members[node]), 'object')}"),
        ("dominator", dominator and object_text(dominator)),
        ("threads", threads_text(shares.threads, session.scope) or f"no thread's frames reach it{among}"),
        ("shared", f"yes, {why}" if shares.shared else f"no{among}"),
    ]

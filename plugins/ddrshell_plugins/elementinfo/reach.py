"""What the whole heap adds to a report on one object."""

from ddrshell.api import JavaObject, Session, counted, object_text, threads_text

from .._root_paths import reachability_text
from .report import ElementReport


def add_reach(report: ElementReport, session: Session, obj: JavaObject) -> None:
    heap, fields = session.heap, report.fields
    strength, shares, retained = heap.strength(obj), heap.sharing(obj), heap.retained(obj)
    fields.live, fields.reachability = strength.is_live, strength.word
    fields.retained, fields.dominator = retained.bytes if strength.is_live else None, heap.dominator(obj)
    fields.referencing_threads, fields.shared = shares.threads, shares.shared
    why = "a static field or another global root reaches it" if shares.globally else "several threads reach it"
    among = session.problems.among("references")
    report.facts += [
        ("live", f"{'yes' if strength.is_live else 'no'}, {reachability_text(session, obj)}"),
        ("retains", fields.retained and f"{counted(retained.bytes, 'byte')} in {counted(retained.objects, 'object')}"),
        ("dominator", fields.dominator and object_text(fields.dominator)),
        ("threads", threads_text(shares.threads, session.scope) or f"no thread's frames reach it{among}"),
        ("shared", f"yes, {why}" if shares.shared else f"no{among}"),
    ]

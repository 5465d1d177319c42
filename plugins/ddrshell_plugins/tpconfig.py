from collections.abc import Iterator, Sequence
from typing import Annotated

from ddrshell.api import Fields, Pointer, Record, Service, Session, ShellError, note, row
from ddrshell.model.trace import Formats, Trace, TraceComponent
from ddrshell.plumbing.errors import suggestion


class TraceComponentFields(Fields, kind="trace_component"):
    name: str
    address: Pointer
    tracepoints: int
    enabled: int


class EnabledTracepointFields(Fields, kind="enabled_tracepoint"):
    component: str
    number: int
    destinations: list[str]
    format: str | None


def run(
    session: Session, component: Annotated[Sequence[str], "list the enabled tracepoints of these, or of 'all'"] = ()
) -> Iterator[Record]:
    """List OpenJ9's trace components, or which of their tracepoints are enabled.

    As in jdmpview, j9vm(pool) is the copy of the component pool that is linked into j9vm.

    Example:
        !tpconfig
        !tpconfig j9vm
    """
    trace: Trace = session.require(Service.TRACE)
    components = trace.components()
    if not component:
        for each in components:
            name, link, enabled = _name(each), Pointer(each.address, "!utmoduleinfo"), len(each.active)
            fields = TraceComponentFields(name=name, address=link, tracepoints=each.size, enabled=enabled)
            yield row(fields, {"component": name, "tracepoints": each.size, "enabled": enabled, "address": link})
        yield note(f"Trace options: {' '.join(trace.options) or 'none'}", options=list(trace.options))
    for word in component:
        chosen = [each for each in components if word.lower() in ("all", _name(each).lower(), hex(each.address))]
        if not chosen:
            hint = suggestion(word, map(_name, components)) or "; !tpconfig lists them"
            raise ShellError(f"no trace component is named '{word}'{session.problems.among('components')}{hint}")
        for each in chosen:
            yield from _enabled(each, trace.formats())
        if not any(each.active for each in chosen):
            yield note(f"No tracepoint of {word} is enabled.")


def _name(component: TraceComponent) -> str:
    return f"{component.container}({component.name})" if component.container else component.name


def _enabled(component: TraceComponent, formats: Formats) -> Iterator[Record]:
    name = _name(component)
    for number, destinations in component.active.items():
        template = (formats.template(component.name, number) or "").strip() or None
        fields = EnabledTracepointFields(component=name, number=number, destinations=destinations, format=template)
        cells = {"tracepoint": f"{name}.{number}", "sent to": " ".join(destinations)}
        yield row(fields, {**cells, "format": template} if formats.files else cells)

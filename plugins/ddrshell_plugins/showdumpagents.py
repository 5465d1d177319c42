from collections.abc import Iterator

from ddrshell.api import Fields, Pointer, Record, Service, Session, counted, heading, labelled, note, record
from ddrshell.model.settings import DumpAgent, Settings


class DumpAgentFields(Fields, kind="dump_agent"):
    type: str | None
    events: list[str]
    filter: str | None
    message_filter: str | None
    label: str | None
    range: str | None
    count: int | None
    priority: int | None
    requests: list[str]
    options: str | None
    option: str
    address: Pointer | None
    function: Pointer | None


def run(session: Session) -> Iterator[Record]:
    """Show which dumps the VM was set to take, on which events, and where it would write them.

    For OpenJ9 these are the agents of -Xdump, with how many events each has counted. For HotSpot they are the flags
    that act on a crash, an OutOfMemoryError or a full collection.

    Example:
        !showdumpagents
    """
    settings: Settings = session.require(Service.SETTINGS)
    agents = settings.dump_agents()
    for number, agent in enumerate(agents):
        if number:
            yield heading()
        yield _record(agent)
    if not agents:
        yield note(f"The VM has no dump agent{session.problems.among('agents')}.")


def _record(agent: DumpAgent) -> Record:
    link = Pointer(agent.address, "!j9rasdumpagent") if agent.address else None
    span = f"{agent.range[0]}..{agent.range[1]}" if agent.range else None
    fields = DumpAgentFields(
        type=agent.type,
        events=list(agent.events),
        filter=agent.filter,
        message_filter=agent.message_filter,
        label=agent.label,
        range=span,
        count=agent.seen,
        priority=agent.priority,
        requests=list(agent.requests),
        options=agent.options,
        option=agent.option,
        address=link,
        function=None if agent.function is None else Pointer(agent.function, "!sym"),
    )
    details = [
        ("filter", agent.filter),
        ("msg_filter", agent.message_filter),
        ("label", agent.label),
        ("range", f"{span}, and it has counted {counted(agent.seen, 'event')}" if agent.seen else span),
        ("priority", agent.priority),
        ("request", "+".join(agent.requests) or None),
        ("opts", agent.options),
        ("function", None if agent.type else fields.function),
        ("option", None if link else agent.option),
    ]
    title = f"{agent.type or 'unknown type'} on {'+'.join(agent.events) or 'no event'}  {link or ''}"
    return record(fields, [title.rstrip(), *labelled(details)])

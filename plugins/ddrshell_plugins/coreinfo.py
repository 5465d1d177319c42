from collections.abc import Iterator
from pathlib import Path

from ddrshell.api import Fields, Record, Service, Session, labelled, record
from ddrshell.model.incident import Incident
from ddrshell.model.services import JAVACORE
from ddrshell.target.command_line import command_line
from ddrshell.target.signal_numbers import signal_name


class CoreinfoFields(Fields, kind="coreinfo"):
    path: Path
    vm: str
    name: str | None
    version: str | None
    java_version: str | None
    collector: str | None
    command_line: str | None
    vm_options: str | None
    signal: str | None
    event: str | None
    pid: int | None
    details: dict[str, str]


def run(session: Session) -> Iterator[Record]:
    """Say which VM this is, and how it was run.

    The command line is the process's own. The VM's options also have those from the environment and from files, or
    from the program that embeds it. The signal is the one that made the kernel write the core, which after a crash is
    usually the VM's own abort. OpenJ9 takes a system dump by killing a fork of itself. For such a core, this gives the
    JVM's own process id, the dump event, and a signal only if the JVM crashed.

    Example:
        !coreinfo
    """
    process, info = session.vm.get(Service.PROCESS), session.vm.info()
    typed = command_line(process) if process else info.command_line
    signal = signal_name(process.signal) if process and process.signal else None
    event, event_text = None, None
    if session.vm.is_fork or session.vm.kind is JAVACORE:
        from ddrshell.analysis.crash.cause import Cause

        incident = session.service(Cause).incident()
        signal = incident.trap.info.name if incident.trap else None
        event, event_text = incident.event, _event_text(session, incident)
    lines = labelled(
        [
            ("Dump", session.vm.dump.path),
            ("VM", " ".join(filter(None, [info.name or session.vm.family, info.version]))),
            ("Java", info.java_version),
            ("Collector", info.collector),
            *((label[:1].upper() + label[1:], text) for label, text in info.details.items()),
            ("Process", session.vm.pid),
            ("Dump event", event_text),
            ("Signal", signal or ("none" if process and not event_text else None)),
            ("Command line", typed),
            ("VM options", info.options),
        ],
        indent=0,
    )
    yield record(
        CoreinfoFields(
            path=session.vm.dump.path,
            vm=session.vm.family,
            name=info.name,
            version=info.version,
            java_version=info.java_version,
            collector=info.collector,
            command_line=typed,
            vm_options=info.options,
            signal=signal,
            event=event,
            pid=session.vm.pid,
            details=dict(info.details),
        ),
        lines,
    )


def _event_text(session: Session, incident: Incident) -> str:
    """Return the dump event, with its exception or what caused it."""
    detail = incident.exception_name or incident.message or incident.reason.value
    with session.problems.guard("the exception"):
        if incident.exception and (thrown := session.vm.objects.wrap(incident.exception)):
            detail = thrown.java_class.name
    return f"{incident.event or 'not known'} ({detail})"

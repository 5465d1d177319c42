from collections.abc import Iterator

from ddrshell.api import Record, Session, labelled, record
from ddrshell.dump.arguments import command_line
from ddrshell.dump.signal_numbers import signal_name


def run(session: Session) -> Iterator[Record]:
    """Say which VM this is, and how it was run.

    The command line is the process's own. The VM's options also have those from the environment and from files, or
    from the program that embeds it. The signal is the one that made the kernel write the core. After a crash that is
    usually the VM's own abort, and OpenJ9 raises one to take any dump.

    Example:
        !coreinfo
    """
    core, info = session.core, session.vm.info()
    typed = command_line(core)
    signal = signal_name(core.signal) if core.signal else None
    lines = labelled(
        [
            ("Dump", core.path),
            ("VM", " ".join(filter(None, [info.name or session.vm.family, info.version]))),
            ("Java", info.java_version),
            ("Collector", info.collector),
            *((label[:1].upper() + label[1:], text) for label, text in info.details.items()),
            ("Process", core.index["pid"]),
            ("Signal", signal or "none"),
            ("Command line", typed),
            ("VM options", info.options),
        ],
        indent=0,
    )
    yield record(
        "coreinfo",
        lines,
        path=core.path,
        vm=session.vm.family,
        name=info.name,
        version=info.version,
        java_version=info.java_version,
        collector=info.collector,
        command_line=typed,
        vm_options=info.options,
        signal=signal,
        pid=core.index["pid"],
        details=dict(info.details),
    )

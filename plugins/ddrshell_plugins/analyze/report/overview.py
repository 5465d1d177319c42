"""What both forms of the report open on: a title, and which dump of which JVM it is about."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from ddrshell.analysis.facts.clocks import stamp_of
from ddrshell.api import FindingFields, Service, Unsupported
from ddrshell.model.incident import Reason
from ddrshell.model.vm import Vm
from ddrshell.plumbing.version import __version__
from ddrshell.target.command_line import command_line

from ..sections import Analysis
from ..state import duration_text, time_text

WITHHELD = "Made with --no-data: strings, thread names, file names, the command line and the environment are left out."
PROBLEMS = "What could not be read"
NO_FAILURES = (Reason.REQUEST, Reason.EVENT, Reason.UNKNOWN)
SPELLINGS = {"io": "I/O", "gc": "GC"}


class Overview:
    def __init__(self, analysis: Analysis) -> None:
        records = [each for section in analysis.sections.values() for each in section]
        cause = next((each for each in records if each.kind == "cause"), None)
        processes = [each.fields["process"] for each in records if each.kind == "verdict"]
        process = next(iter(processes), None)
        findings = (each.typed for each in records if each.kind == "finding" and isinstance(each.typed, FindingFields))
        first = next((each for each in findings if each.process == process), None)  # of the open dump's process
        self.is_failure = cause is not None and cause.fields["reason"] not in NO_FAILURES
        self.is_calm = cause is not None and not (self.is_failure or first)
        if cause and self.is_failure:
            self.title = cause.lines[0]
        elif first:
            self.title = cause_title(first)
        elif cause:
            self.title = "No finding" + (" in the open dump's process" if len(processes) > 1 else "")
            self.title += ", in what could be read" if analysis.problems else ""
        else:
            self.title = "The cause of this dump cannot be read"
        self.about: dict[str, str] = {}
        self.command_line: str | None = None
        self._describe(analysis)

    def _describe(self, analysis: Analysis) -> None:
        session, case, about = analysis.session, analysis.case, self.about
        vm, dump = session.vm, session.core
        name = str(dump.path) + (f" ({dump.name})" if dump.name != dump.path.name else "")
        about["Dump"] = f"{case.data(name) or 'its name is withheld'}, {vm.kind.name}"
        if dump.snapshots > 1:
            about["Dump"] += f", snapshot {dump.snapshot:,} of {dump.snapshots:,}"
        if session.changes:
            about["Dump"] += ", altered by !set"
        about["JVM"] = about["Taken"] = "cannot be read"
        with analysis.part("the VM's description"):
            info = vm.info()
            java = info.java_version if info.java_version and info.java_version not in (info.version or "") else None
            version = info.version or (None if java else "(the dump does not tell its version)")
            product = info.name or (vm.family if vm.family not in vm.kind.name else None)  # Some texts name no VM.
            parts = [" ".join(filter(None, [product, version])), java and f"Java {java}", info.collector]
            about["JVM"] = ", ".join(filter(None, [*parts, f"process {vm.pid}" if vm.pid else None]))
            if process := vm.get(Service.PROCESS):
                self.command_line = case.data(command_line(process))
        with analysis.part("the dump's time"):
            about["Taken"] = _when(vm)
        about["Report"] = f"by ddrshell {__version__}, {time_text(datetime.now(UTC))}"


def cause_title(finding: FindingFields) -> str:
    title = " ".join(SPELLINGS.get(word, word) for word in finding.cause.split("_"))
    return title[:1].upper() + title[1:]


def _when(vm: Vm) -> str:
    uptime, time, written = stamp_of(vm)
    with suppress(Unsupported):
        clock = vm.vitals.clock()
        if clock.is_lower_bound:
            uptime = None
            if clock.started and clock.uptime and not time:
                return f"{time_text(clock.started + timedelta(seconds=clock.uptime))} or later"
    if time:
        return time_text(time) + (f", {duration_text(uptime)} after the JVM started" if uptime else "")
    return f"not recorded; the file was last changed at {time_text(datetime.fromtimestamp(written, UTC))}"

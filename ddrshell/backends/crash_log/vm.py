"""The JVM as far as a crash log tells of it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from ddrshell.backends.crash_log.incident import incident_of
from ddrshell.backends.crash_log.report import LogReport
from ddrshell.backends.crash_log.tracking import malloc_categories
from ddrshell.model.classes import JavaMethod
from ddrshell.model.code import hotspot_exclusion
from ddrshell.model.crash_report import Resources
from ddrshell.model.incident import Incident, Reason
from ddrshell.model.listings import Library, ListedFrame
from ddrshell.model.native_blocks import Amount, Category
from ddrshell.model.services import CRASH_LOG, Service
from ddrshell.model.threads import Frame, JavaThread, Threads
from ddrshell.model.vitals import Vitals
from ddrshell.model.vm import Flag, Vm, VmInfo
from ddrshell.plumbing.errors import Unsupported
from ddrshell.plumbing.problems import Problems
from ddrshell.target.dump import Dump
from ddrshell.target.process import NativeThread, Region

ONLY_HEADING = "this is only the heading of a crash log; the hs_err file that it names has the rest"
CUT_OFF = "the crash log is cut off, or parts of it were left out"


class LogThreads(Threads):
    kind = CRASH_LOG

    def __init__(self, report: LogReport, problems: Problems) -> None:
        self._report, self.problems = report, problems

    def platform(self) -> Sequence[JavaThread]:
        if not self._report.lists_all_threads:
            self.problems.report("the log's list of threads is missing or cut off")
        return self._report.java_threads

    def virtual(self) -> Sequence[JavaThread]:
        return ()

    def frames(self, thread: JavaThread) -> Sequence[Frame]:
        return () if self.why_no_frames(thread) else [frame.java for frame in self._report.frames if frame.java]

    def why_no_frames(self, thread: JavaThread) -> str | None:
        current = self._report.current
        if current is None or thread is not current.java:
            return "a crash log has frames only for the thread that failed"
        return None if self._report.frames else "the log lacks this thread's frames"


class CrashLogVm(Vm):
    family, kind = "HotSpot", CRASH_LOG
    thread_type = "JavaThread"
    reporting_functions = (
        *("VMError::report", "report_vm_", "report_fatal", "report_should_not", "report_java_out_of_memory"),
        *("os::win32::platform_print_native_stack", "os::platform_print_native_stack", "NativeStackPrinter::"),
    )
    own_libraries = ("libjvm.", "libjli.", "libjsig.", "jvm.dll", "jli.dll", "java.exe", "javaw.exe")
    crash_report: LogReport

    def __init__(self, dump: Dump, report: LogReport, problems: Problems) -> None:
        super().__init__(dump, None, problems)
        self.crash_report = report

    def missing(self, service: Service) -> str | None:
        report = self.crash_report
        sections = {
            Service.THREADS: report.entries,
            Service.MAPPINGS: report.mappings or report.areas,
            Service.LIBRARIES: report.libraries,
            Service.EVENTS: report.log.events,
            Service.FLAGS: report.flags or report.log.find("VM Arguments:"),
            Service.VM_MEMORY: report.log.lines,
        }
        if not sections.get(service, True):
            reason = "the whole hs_err file or a core has" if not report.log.has_end else "a core has"
            return f"this crash log has no record of {service.subject}; {reason} that"
        lack = super().missing(service)
        return lack.replace(", libraries or registers", "") if lack else None

    def opening_remarks(self) -> Iterator[str]:
        log = self.crash_report.log
        if not log.has_end:
            yield CUT_OFF if log.lines else ONLY_HEADING

    def info(self) -> VmInfo:
        return self.crash_report.identity.info()

    @property
    def pid(self) -> int | None:
        return self.crash_report.identity.pid

    @cached_property
    def threads(self) -> Threads:
        if not self.has(Service.THREADS):
            raise self.unsupported(Service.THREADS)
        return LogThreads(self.crash_report, self.problems)

    @property
    def vitals(self) -> Vitals:
        return self.crash_report.vitals

    @property
    def native_threads(self) -> Mapping[int, NativeThread]:
        incident = self.incident()
        if not (incident and incident.trap and incident.native_id):
            return {}
        return {incident.native_id: NativeThread(incident.native_id, 0, incident.trap.registers)}

    @property
    def regions(self) -> Sequence[Region]:
        return [Region(each.start, each.end, each.permissions or "", 0) for each in self.crash_report.mappings]

    def exclusion(self, method: JavaMethod) -> str:
        return hotspot_exclusion(method)

    def resources(self) -> Resources:
        return self.crash_report.resources()

    def known_threads(self) -> Sequence[JavaThread]:
        return self.crash_report.java_threads

    def native_categories(self) -> Category:
        if categories := malloc_categories(self.crash_report.log):
            return Category("JVM", Amount(), categories)
        raise Unsupported("a crash log or a core counts native memory only under -XX:NativeMemoryTracking=summary")

    def libraries(self) -> Sequence[Library]:
        return self.crash_report.libraries

    def listed_stack(self, thread: JavaThread | int) -> Sequence[ListedFrame]:
        current = self.crash_report.current
        has_failed = isinstance(thread, int) or (current is not None and thread is current.java)
        return self.crash_report.frames if has_failed else ()

    def flags(self) -> Sequence[Flag]:
        if not self.has(Service.FLAGS):
            raise self.unsupported(Service.FLAGS)
        return self.crash_report.flags

    def incident(self) -> Incident | None:
        report, identity = self.crash_report, self.crash_report.identity
        incident = incident_of(report.log, report.registers, identity.pid)
        if incident is None:
            return Incident(Reason.UNKNOWN, ["it has no heading: it is a part of a log, or from 'jcmd VM.info'"])
        incident = incident._replace(compilation=report.compilation)
        if current := report.current:
            address = current.address if current.java and current.native_id is None else 0
            return incident._replace(native_id=current.native_id, thread=address)
        # Before JDK 9, the heading has the address of a pthread, except on Windows.
        is_kernel_id = identity.tid.isdecimal() and int(identity.tid) < 1 << 22
        return incident._replace(native_id=int(identity.tid) if is_kernel_id else None)

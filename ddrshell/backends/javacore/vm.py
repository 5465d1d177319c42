"""The JVM as far as a javacore tells of it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from ddrshell.backends.javacore import native_stacks
from ddrshell.backends.javacore.environment import Environment
from ddrshell.backends.javacore.file import JavacoreFile, Sections
from ddrshell.backends.javacore.incident import faulting_frame, incident_of
from ddrshell.backends.javacore.loaders import listed_loaders
from ddrshell.backends.javacore.locks import JavacoreLocks
from ddrshell.backends.javacore.threads import JavacoreThreads
from ddrshell.backends.javacore.vitals import JavacoreVitals
from ddrshell.backends.openj9_terms import jit_exclusion
from ddrshell.model.classes import JavaMethod
from ddrshell.model.crash_report import Resources
from ddrshell.model.incident import Incident, Reason
from ddrshell.model.listings import Library, ListedFrame, ListedLoader
from ddrshell.model.native_blocks import Category
from ddrshell.model.services import JAVACORE, Service
from ddrshell.model.threads import JavaThread
from ddrshell.model.vm import Flag, Vm, VmInfo
from ddrshell.plumbing.problems import Problems
from ddrshell.target.lief_symbols import LiefStopped, demangled
from ddrshell.target.process import NativeThread

# The section that each service needs: its letters, and its title.
SECTIONS = {
    Service.THREADS: ("XM", "THREADS"),
    Service.MONITORS: ("XM", "THREADS"),
    Service.NATIVE_STACKS: ("XM", "THREADS"),
    Service.EVENTS: ("ST", "MEMINFO"),
    Service.FLAGS: ("CI", "ENVINFO"),
    Service.PROPERTIES: ("CI", "ENVINFO"),
    Service.CLASS_NAMES: ("CL", "CLASSES"),
}
PARTLY = {Service.CLASSES: "the names of classes", Service.NATIVE_MEMORY: "the totals of native memory"}


class Javacore(Vm):
    family, kind = "OpenJ9", JAVACORE
    reporting_libraries = ("libj9dmp", "libj9trc", "j9dmp", "j9trc")
    own_libraries = (*Vm.own_libraries, "libj9", "libjclse", "libomrsig", "libjvm.", "libjli.", "j9", "jclse", "jvm.")

    def __init__(self, file: JavacoreFile, sections: Sections, problems: Problems) -> None:
        super().__init__(file, None, problems)
        self._sections, self._environment = sections, Environment(sections)
        self._is_windows = self._environment.system == "windows"

    def missing(self, service: Service) -> str | None:
        if service in SECTIONS and not self._sections.section(SECTIONS[service][0]):
            return f"this javacore lacks its {SECTIONS[service][1]} section"
        reason = super().missing(service)
        if reason and service in PARTLY:
            return f"{self.kind.name} has only {PARTLY[service]}; {reason.partition('; ')[2]}"
        return reason

    def opening_remarks(self) -> Iterator[str]:
        if self._sections.unfinished:
            yield f"the javacore is cut off after line {self._sections.last_line:,}; what stands before that is read"

    @cached_property
    def _listing(self) -> tuple[JavacoreThreads, JavacoreLocks]:
        threads = JavacoreThreads(self._sections, self.problems)
        threads.locks = locks = JavacoreLocks(self._sections, threads)  # They correct some threads' states.
        return threads, locks

    @property
    def threads(self) -> JavacoreThreads:
        self._check(Service.THREADS)
        return self._listing[0]

    @property
    def locks(self) -> JavacoreLocks:
        self._check(Service.MONITORS)
        return self._listing[1]

    @cached_property
    def vitals(self) -> JavacoreVitals:
        return JavacoreVitals(self._sections, self._environment, self._listing[0])

    @property
    def pid(self) -> int | None:
        return self._environment.pid()

    @property
    def native_threads(self) -> Mapping[int, NativeThread]:
        return {}  # Only a fault has registers, and those are the incident's.

    def info(self) -> VmInfo:
        return self._environment.info()

    def flags(self) -> Sequence[Flag]:
        self._check(Service.FLAGS)
        return list(self._environment.flags())

    def startup_properties(self) -> Mapping[str, str | None]:
        self._check(Service.PROPERTIES)
        return self._environment.properties()

    def native_categories(self) -> Category:
        return self.vitals.categories()

    def resources(self) -> Resources:
        return self._environment.resources()

    def incident(self) -> Incident:
        return incident_of(self._sections, self._listing[0], self._environment)

    def exclusion(self, method: JavaMethod) -> str:
        return jit_exclusion(method) if method.signature else f"{jit_exclusion(method)[:-1]}(*}}"

    def listed_loaders(self) -> Sequence[ListedLoader]:
        self._check(Service.CLASS_NAMES)
        if not self._sections.tagged("3CLTEXTCLASS") and self._sections.unfinished != "CL":
            self.problems.report("the javacore lists no class: the VM leaves them out if it cannot take its locks")
        return self._loaders

    def libraries(self) -> Sequence[Library]:
        """Return those that class loaders loaded, and those that have a frame on some stack."""
        starts: dict[str, int | None] = {}
        for entry in self._sections.tagged("4XENATIVESTACK"):
            if placed := native_stacks.library_start(entry, self._is_windows):
                starts.setdefault(*placed)
        loaded = dict.fromkeys(entry.text for entry in self._sections.tagged("3CLTEXTLIB"))
        stems = {name.partition(".")[0].removeprefix("lib"): name for name in starts}
        libraries = []
        for path in loaded:  # Such a path may lack the prefix and the extension of its file.
            stem = Library(path).name.partition(".")[0].removeprefix("lib")
            name = stems.pop(stem, None)
            whole = path.removesuffix(Library(path).name) + name if name else path
            libraries.append(Library(whole, starts.pop(name) if name else None))
        return [*(Library(name, start) for name, start in starts.items()), *libraries]

    def native_ids(self) -> Sequence[int]:
        return list(self.threads.unattached)

    def listed_stack(self, thread: JavaThread | int) -> Sequence[ListedFrame]:
        return [
            frame._replace(symbol=self._demangled.get(frame.symbol, frame.symbol))
            if frame.symbol and frame.symbol.startswith("_Z")
            else frame
            for frame in self._frames_of(thread)
        ]

    @cached_property
    def _demangled(self) -> Mapping[str, str]:
        names = sorted({entry.text.partition("+")[0] for entry in self._sections.tagged("4XENATIVESTACK")})
        with suppress(LiefStopped):
            return self.dump.facts.get(f"demangled {self.dump.snapshot}", lambda: demangled(names))
        return {}

    def _frames_of(self, thread: JavaThread | int) -> Sequence[ListedFrame]:
        threads = self.threads
        paragraph = threads.paragraphs[thread] if isinstance(thread, JavaThread) else threads.unattached.get(thread)
        frames = native_stacks.listed_frames(paragraph.entries if paragraph else (), self._is_windows)
        if paragraph is None or not paragraph.is_current:
            return native_stacks.below_writer(frames)
        incident, interrupted = self.incident(), native_stacks.below_handler(frames)
        if incident.trap is None:
            if incident.reason == Reason.CRASH and interrupted is not None:
                return interrupted
            return native_stacks.below_writer(frames)
        fault = faulting_frame(self._sections, threads, incident.trap.registers.pc, self._is_windows)
        if fault.java:
            java = threads.frames(thread) if isinstance(thread, JavaThread) else ()
            is_listed = bool(java) and java[0].method.full_name == fault.java.method.full_name
            return [fault, *(ListedFrame(java=frame) for frame in java[is_listed:])]
        at_fault = next((depth for depth, frame in enumerate(frames) if frame.pc == fault.pc), None)
        if at_fault is None:
            return [fault, *(interrupted or ())]
        return [frames[at_fault] if frames[at_fault].symbol or not fault.library else fault, *frames[at_fault + 1 :]]

    @cached_property
    def _loaders(self) -> Sequence[ListedLoader]:
        return listed_loaders(self._sections)

    def _check(self, service: Service) -> None:
        """Raise Unsupported if the service's section is missing, and report it if the text stops there."""
        if not self.has(service):
            raise self.unsupported(service)
        letters, title = SECTIONS[service]
        if self._sections.unfinished == letters != "XM":  # The threads report their own losses.
            self.problems.report(f"the javacore is cut off in its {title} section")

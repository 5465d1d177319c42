"""The reader of Snap files, and the JVM as far as one tells of it."""

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import cached_property
from pathlib import Path

from ddrshell.backends.openj9_terms import TAG_CHECK, split_argument
from ddrshell.backends.snap.trace import SnapTrace
from ddrshell.model.incident import Incident, Reason
from ddrshell.model.services import SNAP
from ddrshell.model.vitals import Clock, Event, Vitals
from ddrshell.model.vm import Flag, Vm, VmInfo
from ddrshell.plumbing.problems import Problems
from ddrshell.target.cache import CachedValues
from ddrshell.target.containers.contents import Contents
from ddrshell.target.dump import Dump
from ddrshell.target.moment import LASTING_THREADS, Moment
from ddrshell.target.sources import NO_SOURCES, Sources

DEFAULT_LABEL = re.compile(rb"\.\d{8}\.\d{6}\.(\d{1,10})\.\d{4}\.\w+\0")  # a date, a time, the process, a number
BUILD = re.compile(r"\(build ([^\s)]+)")


class SnapVitals(Vitals):
    kind = SNAP

    def __init__(self, trace: SnapTrace) -> None:
        self._trace = trace

    def clock(self) -> Clock:
        trace = self._trace
        times = (trace.elapsed(buffer.newest) for buffer in trace.buffers())
        latest = max((time for time in times if time is not None), default=None)
        return Clock(trace.started, None if latest is None else latest / 1e9)

    def events(self) -> Sequence[Event]:
        return self._trace.events()


class Snap(Vm):
    family, kind = "OpenJ9", SNAP

    def __init__(self, file: Dump, problems: Problems) -> None:
        super().__init__(file, None, problems)
        self._trace = SnapTrace(file, problems)

    def opening_remarks(self) -> Iterator[str]:
        if self._trace.left_over:
            yield "the Snap file is cut off; the buffers before that are read"

    @property
    def trace(self) -> SnapTrace:
        return self._trace

    @cached_property
    def vitals(self) -> SnapVitals:
        return SnapVitals(self._trace)

    @property
    def pid(self) -> int | None:
        request = self._trace.request()
        label = DEFAULT_LABEL.search(request.arguments) if request else None
        return int(label[1]) if label else None

    def flags(self) -> Sequence[Flag]:
        return [Flag(*split_argument(option), "VM options") for option in self._trace.header.vm_options]

    def incident(self) -> Incident:
        if assertion := self._trace.assertion():
            evidence = f"the trace entry at offset {assertion.address:#x}"
            reason = Reason.MEMORY_TAG if assertion.source.startswith(TAG_CHECK) else Reason.ASSERTION
            return Incident(reason, [evidence], assertion.condition, assertion.source)
        evidence = "the javacore that was written with it names the event, and !trace shows what led to it"
        return Incident(Reason.UNKNOWN, [evidence], "it is a Snap file")

    def info(self) -> VmInfo:
        header = self._trace.header
        build = BUILD.search(header.service_level)
        details = {"service level": header.service_level, "trace options": " ".join(header.trace_options)}
        return VmInfo(None, None, build[1] if build else None, None, " ".join(header.vm_options) or None, details)


def open_file(path: Path, sources: Sources, contents: Contents) -> Dump:
    file = Dump(path, contents)
    file.sources, file.facts = sources, CachedValues([])
    return file


def moments(path: Path) -> Sequence[Moment]:
    vm = Snap(open_file(path, NO_SOURCES, Contents(path)), Problems())
    started, uptime = vm.trace.started, vm.vitals.clock().uptime
    time = None if uptime is None else started + timedelta(seconds=uptime)
    lasting = {each.name: (each.address, None) for each in vm.trace.threads() if each.name in LASTING_THREADS}
    return [Moment(None, time, vm.pid, started, uptime, vm.trace.service_level, lasting)]


find_vm = Snap

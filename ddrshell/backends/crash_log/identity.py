"""Which VM wrote a crash log, on what, and when.

Source: report_vm_version in utilities/vmError.cpp, and os::print_date_and_time in runtime/os.cpp, JDK 6 to 25.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from ddrshell.backends.crash_log.log import Log, pattern
from ddrshell.model.vitals import Clock
from ddrshell.model.vm import VmInfo

PLATFORM = pattern(r"\b(linux|windows|bsd|solaris|aix)-(\w{1,12})")
VM_VERSION = re.compile(r"\((\d[^ ,()]{0,99})")
JAVA_VERSION = re.compile(r"(?:\(|^)(\d[^ ()]{0,99})")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
TIME = r"time: \w{3} (\w{3}) {1,2}(\d\d?) (\d\d):(\d\d):(\d\d) (\d{4})( UTC| GMT e| Coordinated Universal)?"
# By the words of the heading, or of the section on the heap.
COLLECTORS = {
    "G1": (" g1 gc", "garbage-first heap"),
    "ZGC": (" z gc", "ZHeap"),
    "Shenandoah": (" shenandoah gc", "Shenandoah Heap"),
    "Parallel": (" parallel gc", "PSYoungGen"),
    "CMS": (" concurrent mark sweep gc", "concurrent mark-sweep generation"),
    "Serial": (" serial gc", "def new generation"),
    "Epsilon": (" epsilon gc", "Epsilon Heap"),
}
SYSTEMS = {"windows": ".dll", "bsd": ".dylib", "solaris": "SunOS", "linux": "Linux"}  # words that betray each


class Identity:
    def __init__(self, log: Log) -> None:
        self._log = log
        headed = log.headed(r"Java VM: (.*)")
        self._vm = headed[0][1] if headed else log.text(r"vm_info: (.{1,400})") or ""
        platform = PLATFORM.search(self._vm)
        self.platform_line = headed[1] if headed else None
        self.system = platform[1].lower() if platform else next((x for x in SYSTEMS if log.mentions(SYSTEMS[x])), None)
        self.cpu = platform[2].lower() if platform else None
        if self.cpu == "ppc64" and self.system == "linux" and (log.mentions("ppc64le") or not log.lines):
            self.cpu = "ppc64le"  # Early builds of JDK 8 have one name for both byte orders.
        process = log.headed(r".{0,400}?\bpid=(\d{1,10}), tid=(\w{1,20})")
        self.pid = int(process[0][1]) if process else None
        self.tid = process[0][2] if process else ""
        self.version = match[1] if (match := VM_VERSION.search(self._vm)) else None
        names = (name for name, (headed, _) in COLLECTORS.items() if headed in self._vm.lower())
        heaps = (name for name, (_, heap) in COLLECTORS.items() if log.mentions(f"\n{heap}"))
        self.collector = next(names, None) or next(heaps, None)

    @property
    def options(self) -> str | None:
        return self._log.text(r"jvm_args: (.*)")

    def info(self) -> VmInfo:
        log = self._log
        runtime, core = log.headed(r"JRE version: *(.*)"), log.headed(r".{0,40}\bcore ?dump\b.*")
        java = JAVA_VERSION.search(runtime[0][1] if runtime else self._vm.partition(" JRE ")[2])
        details = {
            "platform": self.system and "-".join(filter(None, [self.system, self.cpu])),
            "host": log.text(r"Host: (.{1,400})") or log.text(r"OS: *(\S.{0,400})"),
            "program": log.text(r"java_command: (.*)"),
            "core": core[0][0] if core else None,
        }
        name = self._vm.partition(" (")[0] or None
        known = {label: text for label, text in details.items() if text}
        return VmInfo(name, self.version, java[1] if java else None, self.collector, self.options, known)

    def clock(self) -> Clock:
        """Return the times. They have no zone unless it is UTC, as an abbreviation such as IST names several."""
        elapsed = self._log.text(r"(?:time: .{1,120} )?elapsed time: (\d{1,10}(?:[.,]\d{1,9})?)")
        uptime, dumped = float(elapsed.replace(",", ".")) if elapsed else None, None
        if found := self._log.find(TIME):
            month, day, hour, minute, second, year, zone = found[0].groups()
            with suppress(ValueError, OverflowError):
                date = int(year), MONTHS.index(month.lower()) + 1, int(day)
                is_utc = zone or self._log.find(r"timezone: (UTC|GMT)\n")
                dumped = datetime(*date, int(hour), int(minute), int(second), tzinfo=UTC if is_utc else None)
                return Clock(None if uptime is None else dumped - timedelta(seconds=uptime), uptime, dumped=dumped)
        return Clock(None, uptime)

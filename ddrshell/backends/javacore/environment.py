"""What a javacore tells of the VM and its machine: versions, options, times, limits and the use of the CPUs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from functools import cached_property

from ddrshell.backends.javacore.file import Sections
from ddrshell.backends.openj9_terms import split_argument
from ddrshell.model.crash_report import Figure, Resources
from ddrshell.model.vitals import MAX_MILLISECONDS, Clock
from ddrshell.model.vm import Flag, VmInfo
from ddrshell.plumbing.text import size_text

DATE = re.compile(r"(\d{4})/(\d\d)/(\d\d) at (\d\d):(\d\d):(\d\d)(?::(\d{3}))?")
ZONE = re.compile(r"UTC(?:([+-])(\d\d?)(?::(\d\d))?)?")
FILE_NAME = r"javacore\.\d{8}\.\d{6}\.(\d{1,10})\.\d{4}\.txt$"
SIZE = re.compile(r"(\d{1,20})([kmgt]?)", re.IGNORECASE)
JAVA_VERSIONS = (re.compile(r"\(build ([^\s)]++)"), re.compile(r"J2?RE (\S++)"))
SYSTEMS = {"Linux": "linux", "Windows": "windows", "Mac": "bsd", "AIX": "aix", "SunOS": "solaris"}
OPTION_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "OPENJ9_JAVA_OPTIONS", "IBM_JAVA_OPTIONS", "_JAVA_OPTIONS")
SHOWN_LIMITS = {
    "NOFILE": "open files",
    "NPROC": "processes",
    "AS": "address space",
    "DATA": "data",
    "CORE": "core file",
}
COUNT_LIMITS = ("NOFILE", "NPROC")  # The others are in bytes.


class Environment:
    def __init__(self, sections: Sections) -> None:
        self._sections = sections
        self.arguments = [entry.text for entry in sections.tagged("2CIUSERARG")]
        self.level = sections.value("2XHOSLEVEL")
        self.cpu = sections.value("3XHCPUARCH")
        self.system = next((system for name, system in SYSTEMS.items() if self.level.startswith(name)), None)

    def info(self) -> VmInfo:
        sections = self._sections
        service_level = sections.text("1CIJAVAVERSION")
        java = next((match[1] for pattern in JAVA_VERSIONS if (match := pattern.search(service_level))), None)
        version = sections.text("1CIJ9VMTAG") or sections.text("1CIVMVERSION").removeprefix("VM build ")
        details = {
            "service level": service_level,
            "vendor": sections.text("1CIVENDOR"),
            "JIT": sections.text("1CIJITMODES"),
            "system": ", ".join(filter(None, [self.level, self.cpu])),
            "CPUs": sections.value("2CITARGETCPU") or sections.value("3XHNUMCPUS"),
            "CPU use": "; ".join(self._cpu_use()),
            "limits": ", ".join(self._limits()),
            "container": ", ".join(self._container()),
        }
        return VmInfo(
            "IBM Classic VM" if self.is_classic else None,
            version or None,
            java,
            self._policy(),
            " ".join(self.arguments) or None,
            {label: text for label, text in details.items() if text},
            sections.text("1CICMDLINE") or None,
        )

    @property
    def is_classic(self) -> bool:
        """Return whether it is of the VM that IBM had before J9, up to Java 1.4.2."""
        return "Classic VM" in self._sections.text("2XMFULLTHDDUMP")

    def flags(self) -> Iterator[Flag]:
        """Yield the arguments that the VM started with, in order: a later one overrides an earlier one."""
        variables = dict(entry.text.partition("=")[::2] for entry in self._sections.tagged("2CIENVVAR"))
        origins = {word: name for name in OPTION_VARIABLES for word in variables.get(name, "").split()}
        origins |= dict.fromkeys(self._sections.text("1CICMDLINE").split(), "command line")
        for argument in self.arguments:
            first_word = argument.partition(" ")[0]
            yield Flag(*split_argument(argument), origins.get(first_word, "launcher or options file"))

    def properties(self) -> dict[str, str | None]:
        return {flag.name[2:]: str(flag.value or "") for flag in self.flags() if flag.name.startswith("-D")}

    def size_option(self, *names: str) -> int | None:
        """Return the bytes that the last of these options gives, or None if none is given."""
        given = [value for name, value in map(split_argument, self.arguments) if name in names]
        size = SIZE.fullmatch(str(given[-1])) if given else None
        return int(size[1]) << 10 * " kmgt".index(size[2].lower() or " ") if size else None

    def pid(self) -> int | None:
        told = self._sections.search("1CIPROCESSID", r"(\d{1,10})") or self._sections.search("1TIFILENAME", FILE_NAME)
        return int(told[0][1]) if told else None

    def clock(self) -> Clock:
        """Return times in UTC; or, if an old VM does not give its zone, in local time with no zone."""
        dumped, started = (_date(self._sections.text(tag)) for tag in ("1TIDATETIME", "1CISTARTTIME"))
        now, then = (self._figure(tag, r"nanotime: (\d{1,20})") for tag in ("1TINANOTIME", "1CISTARTNANO"))
        uptime = (dumped - started).total_seconds() if dumped and started else None
        if uptime is None and now and then:
            uptime = (now.value - then.value) / 1e9
        if uptime is not None and not 0 <= uptime * 1000 < MAX_MILLISECONDS:
            started, uptime = None, None
        if zone := self._zone(dumped):
            dumped, started = (time and time.replace(tzinfo=zone).astimezone(UTC) for time in (dumped, started))
        return Clock(started, uptime, dumped=dumped)

    def resources(self) -> Resources:
        width = self._sections.search("1CIJAVAVERSION", r"-(31|32|64)\b")
        return Resources(
            system=self.system,
            bits=Figure(max(int(width[0][1]), 32), width[1]) if width else None,
            container_limit=self._figure("3CICGRPINFO", r"^Memory Limit *: (\d{1,20})"),
            container_used=self._figure("3CICGRPINFO", r"^Memory Usage *: (\d{1,20})"),
            address_limit=self._soft_limit("AS"),
            virtual=self._reserved,
            user_thread_limit=self._soft_limit("NPROC"),
            threads=self._figure("2XMPOOLLIVE", r": (\d{1,10})"),
        )

    @cached_property
    def _reserved(self) -> Figure | None:
        """Return what the VM has reserved, which is the least that the process can have mapped."""
        total = self._sections.search("1MEMUSER", r": ([\d,]{1,26}) bytes")
        return Figure(int(total[0][1].replace(",", "") or 0), total[1]) if total else None

    def _figure(self, tag: str, pattern: str) -> Figure | None:
        told = self._sections.search(tag, pattern)
        return Figure(int(told[0][1]), told[1]) if told else None

    def _soft_limit(self, name: str) -> Figure | None:
        return self._figure("2CIUSERLIMIT", rf"^RLIMIT_{name}\s++(\d{{1,20}})")

    def _zone(self, local: datetime | None) -> timezone | None:
        universal = _date(self._sections.text("1TIDATETIMEUTC"))
        with suppress(ValueError):  # The offset is more than a day.
            if named := ZONE.match(self._sections.value("1TITIMEZONE")):
                offset = timedelta(hours=int(named[2] or 0), minutes=int(named[3] or 0))
                return timezone(-offset if named[1] == "-" else offset)
            if local and universal:
                return timezone(timedelta(minutes=round((local - universal).total_seconds() / 60)))
        return None

    def _policy(self) -> str | None:
        given = [each.partition(":")[2] for each in self.arguments if each.startswith("-Xgcpolicy:")]
        if given:
            return given[-1]
        return "gencon" if "Generational" in self._sections.text("1STHEAPSPACE") else None

    def _cpu_use(self) -> Iterator[str]:
        for entry in self._sections.section("XM"):
            if entry.tag.endswith("XMTHDCATEGORY") and (time := re.search(r": (\d{1,12}\.\d{1,9}) secs", entry.text)):
                name = entry.text[: time.start()].lstrip("|+- ").replace("All JVM attached threads", "all threads")
                yield f"{name} {float(time[1]):,.2f} s"

    def _limits(self) -> Iterator[str]:
        for name, words in SHOWN_LIMITS.items():
            if limit := self._soft_limit(name):
                yield f"{words} {f'{limit.value:,}' if name in COUNT_LIMITS else size_text(limit.value)}"

    def _container(self) -> Iterator[str]:
        if self._sections.value("1CICONTINFO") == "TRUE":
            yield "yes"
        figures = self.resources()
        for words, size in (("memory limit", figures.container_limit), ("in use", figures.container_used)):
            if size:
                yield f"{words} {size_text(size.value)}"
        quota, period = (self._figure("3CICGRPINFO", rf"^CPU {name} *: (\d{{1,20}})") for name in ("Quota", "Period"))
        if quota and period and period.value:
            yield f"quota {quota.value / period.value:g} CPUs"


def _date(text: str) -> datetime | None:
    if match := DATE.search(text):
        year, month, day, hour, minute, second, milliseconds = (int(part or 0) for part in match.groups())
        with suppress(ValueError):
            if 1970 <= year < 3000:
                return datetime(year, month, day, hour, minute, second, 1000 * milliseconds)
    return None

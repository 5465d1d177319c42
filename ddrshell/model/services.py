"""The services that a dump may have, the kinds of dump that have each, and the one way to say that one is missing."""

import re
from collections.abc import Collection
from enum import Enum
from typing import NamedTuple

from ddrshell.plumbing.errors import Unsupported


class Service(Enum):
    """Each has the attribute of `Vm` through which it is reached, and words that complete "has no record of".

    Internal, and may change: attribute, subject.
    """

    PROCESS = "target", "the process's memory, libraries or registers"
    REGISTERS = "native_threads", "registers"
    MAPPINGS = "regions", "the process's mappings"
    LIBRARIES = "libraries", "the process's libraries"
    NATIVE_STACKS = "listed_stack", "native frames"
    TYPES = "types", "C structures"
    CLASSES = "classes", "loaded classes"
    CLASS_NAMES = "listed_loaders", "loaded classes"
    DECLARATIONS = "classes", "the methods, interfaces or modifiers of classes"
    OBJECTS = "objects", "objects"
    FIELDS = "objects", "the fields or elements of objects"
    THREADS = "threads", "threads"
    FRAME_SLOTS = "threads", "the locals of frames"
    MONITORS = "locks", "monitors"
    CODE = "code", "code"
    HEAP = "heap_shape", "the heap"
    HEAP_SPACES = "heap_shape", "how the heap is divided"
    ROOTS = "roots", "GC roots"
    NATIVE_MEMORY = "native_blocks", "native memory"
    VM_MEMORY = "vitals", "the VM's own memory"
    EVENTS = "vitals", "the VM's recent events"
    FLAGS = "flags", "flags"
    PROPERTIES = "startup_properties", "properties of the VM"
    BACKTRACES = "backtrace", "where a Throwable was made"
    TRACE = "trace", "OpenJ9's trace buffers"
    SETTINGS = "settings", "how the VM was built, or of its settings at run time"
    SHARED_CACHE = "shared_cache", "the contents of the shared class cache"

    def __init__(self, attribute: str, subject: str) -> None:
        self.attribute, self.subject = attribute, subject


class DumpKind(NamedTuple):
    name: str  # with its article
    source: str  # how to take one
    services: Collection[Service]
    is_openj9: bool = False  # Only OpenJ9 writes it.


CORE = DumpKind("a core", "'ddrshell --pid PID' takes one, as does -XX:+CrashOnOutOfMemoryError", frozenset(Service))
HPROF = DumpKind(
    "an HPROF file",
    "'jcmd PID GC.heap_dump FILE' writes one",
    {
        Service.CLASSES,
        Service.OBJECTS,
        Service.FIELDS,
        Service.THREADS,
        Service.FRAME_SLOTS,
        Service.HEAP,
        Service.ROOTS,
    },
)
PHD = DumpKind(
    "a PHD file",
    "'jcmd PID Dump.heap' writes one on OpenJ9",
    {Service.CLASSES, Service.OBJECTS, Service.HEAP},
    is_openj9=True,
)
CRASH_LOG = DumpKind(
    "a crash log",
    "HotSpot writes one as it fails",
    {
        *(Service.THREADS, Service.REGISTERS, Service.NATIVE_STACKS, Service.MAPPINGS, Service.LIBRARIES),
        *(Service.VM_MEMORY, Service.EVENTS, Service.FLAGS),
    },
)
THREAD_DUMP = DumpKind("a thread dump", "'jstack -l PID' prints one", {Service.THREADS, Service.MONITORS})
JAVACORE = DumpKind(
    "a javacore",
    "'kill -3 PID' makes OpenJ9 write one",
    {
        *(Service.THREADS, Service.MONITORS, Service.NATIVE_STACKS, Service.REGISTERS, Service.LIBRARIES),
        *(Service.CLASS_NAMES, Service.VM_MEMORY, Service.EVENTS, Service.FLAGS, Service.PROPERTIES),
    },
    is_openj9=True,
)
SNAP = DumpKind(
    "a Snap file",
    "'jcmd PID Dump.snap' writes one on OpenJ9",
    {Service.TRACE, Service.EVENTS, Service.FLAGS},
    is_openj9=True,
)
# Messages recommend them in this order. A core of OpenJ9 serves better than a PHD file.
DUMP_KINDS = [CORE, HPROF, THREAD_DUMP]
OPENJ9_KINDS = [CORE._replace(source="'ddrshell --pid PID' takes one, as does 'jcmd PID Dump.system'"), JAVACORE, SNAP]


class Provider:
    """A dump, or a part of one, that can be asked which services it has."""

    kind = CORE

    def missing(self, service: Service) -> str | None:
        """Return why the dump lacks a service and which kinds of dump have it, or None if it has the service."""
        return None if service in self.kind.services else _no_record(self.kind, service)

    def has(self, service: Service) -> bool:
        return self.missing(service) is None

    def unsupported(self, service: Service) -> Unsupported:
        """Return the error to raise in place of a service that the dump lacks."""
        return Unsupported(self.missing(service) or _no_record(self.kind, service))


class Advice:
    """Keeps one answer from saying again and again how to take a better dump."""

    _CLAUSE = re.compile(r"(; an? [\w ]+ has that) \([^()]*\)")  # as `_no_record` words it

    def __init__(self) -> None:
        self._given: set[str] = set()

    def once(self, line: str) -> str:
        """Return a line without the advice that an earlier one had."""
        clauses = {match[0] for match in self._CLAUSE.finditer(line)}
        new = clauses - self._given
        self._given |= new
        return self._CLAUSE.sub(lambda match: match[0] if match[0] in new else match[1] if new else "", line)


def _no_record(kind: DumpKind, service: Service) -> str:
    kinds = OPENJ9_KINDS if kind.is_openj9 or service is Service.TRACE else DUMP_KINDS
    others = (other for other in kinds if other is not kind and service in other.services)
    remedies = (f"{other.name} has that ({other.source})" for other in others)
    return "; ".join([f"{kind.name} has no record of {service.subject}", *remedies])

"""The trace engine in a core: its buffers, and which tracepoints are enabled.

Source: rastrace/rastrace_internal.h and trcmisc.c, OpenJ9 0.46 to 0.60.
"""

from collections.abc import Iterator, Sequence

from ddrshell.backends.openj9.structures import Lazy, ras_of, trace_engine, vm_thread_of
from ddrshell.backends.openj9.trace_buffer import current_buffer
from ddrshell.backends.tracing.buffers import Buffer, buffer_at
from ddrshell.backends.tracing.header import MAX_HEADER, Processor, TraceHeader, encoded
from ddrshell.backends.tracing.service import MAX_BUFFERS, BufferedTrace
from ddrshell.layout.types import Struct
from ddrshell.model.threads import Threads
from ddrshell.model.trace import TraceComponent, TracedThread
from ddrshell.plumbing.problems import Problems, bounded
from ddrshell.target.memory import WORD
from ddrshell.target.process import Target

DESTINATIONS = ("MAXIMAL", "MINIMAL", "COUNT", "PRINT", "PLATFORM", "EXCEPTION", "TRIGGER", "EXTERNAL")
# By J9RAS.osarch: the names of a UtArchitecture and of a UtSubtype.
PROCESSORS = {
    "amd64": ("UT_AMD64", "UT_OPTERON"),
    "aarch64": ("UT_AARCH64", "UT_ARMV8A"),
    "ppc64le": ("UT_POWER", "UT_POWERPC"),
    "s390x": ("UT_S390X", "UT_ESA"),
}
MAX_TRACEPOINTS = 1 << 16  # in one component
MAX_LISTED = 10_000  # components, or options
MAX_NAME = 1024


class CoreTrace(BufferedTrace):
    def __init__(self, java_vm: Struct, target: Target, problems: Problems, threads: Lazy[Threads]) -> None:
        self._java_vm, self._threads, self._engine = java_vm, threads, trace_engine(java_vm)
        super().__init__(target, _header(self._engine, problems), target.memory.read, problems)

    def components(self) -> Sequence[TraceComponent]:
        components = []
        with self.problems.guard("the list of trace components"):
            for entry in self._engine.follow("componentList").follow("head").linked("next", limit=MAX_LISTED):
                with self.problems.guard(f"the trace component at {entry.address:#x}"):
                    components.append(_component(entry.follow("moduleInfo")))
        return components

    def _listed(self) -> Iterator[Buffer]:
        """Yield the engine's list, and then any buffer that only its thread leads to, as after damage to that list."""
        addresses = []
        with self.problems.guard("the list of trace buffers"):
            for listed in self._engine.follow("traceGlobal").linked("globalNext", limit=MAX_BUFFERS):
                addresses.append(listed.address_of("record"))
        with self.problems.watched() as unread:
            owners = self._owners()
        buffers = []
        for address in dict.fromkeys([*addresses, *owners]):
            with self.problems.guard(f"the trace buffer at {address:#x}"):
                buffers.append(buffer_at(self._read, self.header.order, address, self.header.buffer_size))
        # A buffer has the name that its thread had at first, which for the VM's own is none.
        names = {buffer.thread: owners[buffer.address] for buffer in buffers if buffer.address in owners}
        for buffer in buffers:
            yield buffer._replace(thread=_as_now(buffer.thread, names.get(buffer.thread), bool(unread)))

    def _owners(self) -> dict[int, str]:
        """Return each living thread's name, by the address of its buffer."""
        owners = {}
        with self.problems.guard("the threads that own the trace buffers"):
            for thread in self._threads().platform():
                with self.problems.guard(f"the trace buffer of {thread.name}"):
                    if address := current_buffer(vm_thread_of(self._java_vm.types, thread)):
                        owners[address] = thread.name
        return owners

    def _file_header(self) -> bytes:
        ras, types = ras_of(self._java_vm), self._java_vm.types
        architecture, subtype = PROCESSORS.get(types.memory.c_string(ras.address_of("osarch"), MAX_NAME), ("", ""))
        numbers = types.constants("UtArchitecture").get(architecture, 0), types.constants("UtSubtype").get(subtype, 0)
        return encoded(self.header, Processor(numbers[0] & 0xFF, numbers[1] & 0xFF, ras["cpus"] & 0xFFFF))


def _as_now(thread: TracedThread, name: str | None, is_uncertain: bool) -> TracedThread:
    if name is not None:
        return thread._replace(name=name, has_ended=False)
    return thread if is_uncertain or not thread.address else thread._replace(has_ended=True)


def _header(engine: Struct, problems: Problems) -> TraceHeader:
    memory = engine.types.memory

    def text(field: str) -> str:
        read = problems.attempt(f"the trace engine's {field}", lambda: memory.c_string(engine[field], MAX_HEADER))
        return read or ""

    entries = engine.follow("config").linked("next", limit=MAX_LISTED)
    options = problems.readable("the trace options", (memory.c_string(each.address_of("command")) for each in entries))
    level, arguments = (text(field) if engine[field] else "" for field in ("serviceInfo", "properties"))
    clocks = engine["startPlatform"], engine["startSystem"]
    is_external, vm_options = not engine["traceInCore"], list(filter(None, arguments.split("\n")))
    header = TraceHeader(memory.order, engine["bufferSize"], *clocks, is_external, WORD, level, vm_options, options)
    return header.checked(engine.address)


def _component(module: Struct) -> TraceComponent:
    memory, bits = module.types.memory, module.types.constants("RastraceInternalConstants")
    size = bounded(module["count"], MAX_TRACEPOINTS, "the number of tracepoints", module.address)
    active = {
        number: [name for name in DESTINATIONS if state & bits[f"UT_{name}"]]
        for number, state in enumerate(memory.read(module["active"], size))
        if state
    }
    container = module.follow("containerModule")
    return TraceComponent(_name(module), _name(container) if container else None, module.address, size, active)


def _name(module: Struct) -> str:
    length = bounded(module["namelength"], MAX_NAME, "the length of a component's name", module.address)
    return module.types.memory.read(module["name"], length).decode(errors="backslashreplace")

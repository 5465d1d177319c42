"""Why a dump exists: from what the VM noted, or else from the signal that the core records."""

from contextlib import suppress
from functools import cached_property

from ddrshell.analysis.crash.failed_frames import NOT_UNWOUND, failed_frames, listed_failed_frames
from ddrshell.analysis.native.unwinder import NativeFrame, NativeStack, Unwinder
from ddrshell.javalib.values import simple_value
from ddrshell.model.code import Compilation
from ddrshell.model.incident import Incident, Reason, Trap
from ddrshell.model.services import Service
from ddrshell.model.threads import JavaThread
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import Unsupported
from ddrshell.plumbing.problems import remembered
from ddrshell.target.signal_numbers import SIGABRT
from ddrshell.target.signals import FAULTS, SignalInfo, placed, signal_info

MAX_ABORT_MESSAGE = 1 << 16


class Cause:
    """A service: `session.service(Cause).incident()`."""

    def __init__(self, vm: Vm) -> None:
        self._vm, self.problems = vm, vm.problems

    @cached_property
    def unwinder(self) -> Unwinder:
        return Unwinder(self._vm)

    @remembered
    def incident(self) -> Incident:
        noted = None
        with self.problems.guard("whether the VM was reporting an error"):
            noted = self._vm.incident()
        if not self._vm.has(Service.PROCESS):
            return noted or Incident(Reason.REQUEST, ["the dump records no failure"])
        incident = noted or self._from_signal()
        with self.problems.guard("what led to the dump"):
            return self._refined(incident)
        return incident

    @remembered
    def thread(self) -> JavaThread | int | None:
        """Return the thread that it happened in: a virtual one if that was mounted, a kernel id if it is not Java's."""
        thread = self.platform_thread()
        if isinstance(thread, JavaThread) and not thread.virtual and self._vm.has(Service.PROCESS):
            with self.problems.guard(f"the virtual thread on {thread.name}"):
                return self._vm.threads.mounted_on(thread) or thread
        return thread

    @remembered
    def platform_thread(self) -> JavaThread | int | None:
        """Return the thread that it happened in, or its carrier."""
        native_id, address = self.incident().native_id, self.incident().thread
        if address:
            return next(thread for thread in self._vm.threads.all() if thread.address == address)
        if native_id is None:
            return None
        recorded = (thread for thread in self._vm.known_threads() if thread.native_id == native_id)
        return next(recorded, None) or (
            self.unwinder.thread_of(native_id) if self._vm.has(Service.PROCESS) else native_id
        )

    @remembered
    def frames(self) -> NativeStack:
        """Return the frames that led to it, innermost first."""
        thread, trap = self.thread(), self.incident().trap
        if not self._vm.has(Service.PROCESS):
            return listed_failed_frames(self._vm, self.incident(), thread)
        if isinstance(thread, JavaThread) or (thread is not None and thread in self._vm.target.threads):
            with self.problems.guard("the stack that failed"):
                return failed_frames(self.unwinder, self.incident(), thread)
        if trap:
            pc = trap.registers.pc
            return NativeStack([NativeFrame(pc, trap.registers, self.unwinder.names.at(pc))], NOT_UNWOUND)
        return NativeStack()

    def compilation(self) -> Compilation | None:
        """Return what the thread was compiling, or None if it was not compiling."""
        if not self._vm.has(Service.PROCESS):
            return self.incident().compilation
        thread = self.platform_thread()
        if isinstance(thread, JavaThread):
            with self.problems.guard(f"what {thread.name} was compiling"), suppress(Unsupported):
                return self._vm.code.compilation(thread)
        return None

    def exception_message(self) -> str | None:
        """Return the message of the exception that the dump was taken for, if there is one."""
        with self.problems.guard("the exception"):
            address = self.incident().exception
            if address and self._vm.has(Service.OBJECTS) and (thrown := self._vm.objects.wrap(address)):
                message = simple_value(thrown.field_of("java.lang.Throwable", "detailMessage"))
                return message if isinstance(message, str) else None
        return self.incident().exception_message

    def aborted_block(self) -> int | None:
        """Return the address of the native block whose bad tag made the VM abort."""
        with suppress(Unsupported):  # The VM keeps no tags.
            return self._vm.native_blocks.aborted_on()
        return None

    def _from_signal(self) -> Incident:
        first = next(iter(self._vm.target.threads.values()), None)
        info = self._core_signal()
        if first is None:
            return Incident(Reason.SIGNAL, ["the core has no note of any thread"])
        if self._vm.target.snapshot_time is not None:
            return Incident(Reason.REQUEST, ["the process was stopped for it, and ran on"], "'ddrshell --pid' took it")
        if not first.signal or self._vm.target.by_debugger:
            stop = f"the process was stopped by {info}" if first.signal and info else "the core records no fatal signal"
            return Incident(Reason.REQUEST, [stop], "a debugger wrote it, as gcore does")
        info = info or SignalInfo(first.signal, 0, None, None)
        evidence = [f"the core's own signal is {info if info.code or info.sender is not None else info.name}"]
        if info.number == SIGABRT and self._is_own(info):
            return Incident(Reason.ABORT, evidence, native_id=first.id)
        if info.sender is not None and not self._is_own(info):
            return Incident(Reason.REQUEST, evidence, info.sending)
        if info.number in FAULTS and info.code > 0:
            trap = Trap(placed(self._vm.target, info, first.registers), first.registers)
            return Incident(Reason.CRASH, evidence, native_id=first.id, trap=trap)
        return Incident(Reason.SIGNAL, evidence, info.name, native_id=first.id)

    def _refined(self, incident: Incident) -> Incident:
        """Return the incident with what the stacks, the allocator and the C library add to it."""
        if incident.native_id is None and incident.reason != Reason.REQUEST:
            incident = incident._replace(native_id=self._foreign_thread(incident.trap))
        if incident.reason in (Reason.ASSERTION, Reason.FATAL_ERROR) and (block := self.aborted_block()):
            evidence = [*incident.evidence, f"the VM aborted on the block at {block:#x}"]
            return incident._replace(reason=Reason.MEMORY_TAG, evidence=evidence)
        if incident.reason in (Reason.ABORT, Reason.SIGNAL, Reason.CRASH) and not incident.trap:
            incident = self._under_handlers(incident)
        if incident.trap and incident.trap.info.sender is not None and not self._is_own(incident.trap.info):
            return Incident(Reason.REQUEST, incident.evidence, incident.trap.info.sending, event=incident.event)
        if incident.reason == Reason.ABORT and (message := self._abort_message()):
            return incident._replace(message=message, evidence=[*incident.evidence, "the C library's __abort_msg"])
        return incident

    def _foreign_thread(self, trap: Trap | None) -> int | None:
        """Return the id of a thread that is not the VM's: its stack holds the handler's frame, or it aborted."""
        threads, info = self._vm.target.threads.values(), self._core_signal()
        if trap and trap.context:
            stack = range(self._vm.memory.extent_at(trap.context).start, trap.context)
            owners = {thread.registers.sp: thread.id for thread in threads if thread.registers.sp in stack}
            return owners[max(owners)] if owners else None
        return next((thread.id for thread in threads), None) if info and self._is_own(info) else None

    def _core_signal(self) -> SignalInfo | None:
        return signal_info(self._vm.target.arch.order, self._vm.target.signal_info)

    def _under_handlers(self, incident: Incident) -> Incident:
        """Return the incident, corrected by a signal whose handler is running. Handled ones lie on every stack."""
        native_id = incident.native_id
        threads = (thread for thread in self._vm.known_threads() if thread.native_id == native_id)
        thread = next(threads, native_id if native_id in self._vm.target.threads else None)
        for frame in reversed(self.unwinder.stack(thread).frames) if thread else ():
            if frame.signal and not frame.guessed and (info := frame.signal.info):
                running = f"its handler is still running, with the context at {frame.signal.address:#x}"
                evidence = [*incident.evidence, running]
                if info.number in FAULTS:
                    trap = Trap(info, frame.signal.registers, frame.signal.address)
                    return incident._replace(reason=Reason.CRASH, evidence=evidence, message=None, trap=trap)
                if info.number == SIGABRT and not self._is_own(info):
                    return Incident(Reason.REQUEST, evidence, info.sending, event=incident.event)
        return incident

    def _is_own(self, info: SignalInfo) -> bool:
        """Return whether the process sent the signal to itself. raise() and abort() signal a thread."""
        return info.sender in (self._vm.target.pid, self._vm.pid) or info.code_name == "SI_TKILL"

    def _abort_message(self) -> str | None:
        """Return what glibc printed for a failed assert() or a damaged malloc heap. It follows a 4-byte size."""
        for libc in (module for module in self._vm.target.modules if module.name.startswith(("libc.so", "libc-"))):
            table = self._vm.target.symbols.of(libc)
            if "__abort_msg" in table.linker_names:
                with self.problems.guard("the C library's message"):
                    if kept := self._vm.memory.u64(table[table.linker_names.index("__abort_msg")].address):
                        return self._vm.memory.c_string(kept + 4, MAX_ABORT_MESSAGE).strip()
        return None

"""Facts on why the dump was taken."""

from ddrshell.analysis.crash.failed_code import FailedCode, failed_code_of
from ddrshell.analysis.crash.released_buffer import ReleasedBuffer, released_buffer
from ddrshell.analysis.crash.shortage import Shortage, shortage_of
from ddrshell.analysis.facts.catalogue.base import DumpFacts, fact
from ddrshell.analysis.facts.trigger import FATAL, Trigger, trigger_of
from ddrshell.model.incident import Reason
from ddrshell.model.services import Service
from ddrshell.model.vitals import OutOfMemory


class IncidentFacts(DumpFacts):
    @fact
    def trigger(self) -> Trigger:
        return trigger_of(self._dump.vm, self._dump.health.cause)

    @fact
    def failed_code(self) -> FailedCode | None:
        """Return the code that crashed, aborted, failed a check or ran out of native memory; or else None."""
        has_failed = self.trigger.reason in (*FATAL, Reason.NATIVE_MEMORY)
        return failed_code_of(self._dump.vm, self._dump.health.cause) if has_failed else None

    @fact
    def released_buffer(self) -> ReleasedBuffer | None:
        """Return the freed or unmapped buffer that a crash fell in, or None."""
        heap = self._heap if self.walks_heap and self.has(Service.HEAP) else None
        return released_buffer(self._dump.vm, self._dump.health.cause, heap)

    @fact
    def shortage(self) -> Shortage | None:
        """Return the limit that made native memory run out, if the VM wrote down the figures; or else None."""
        cause = self._dump.health.cause
        figures = self._dump.vm.resources() if cause.incident().reason == Reason.NATIVE_MEMORY else None
        return figures and shortage_of(figures, cause.incident().message or cause.exception_message() or "")

    @fact
    def out_of_memory(self) -> OutOfMemory | None:
        """Return the error that the dump was taken for. Its message is the `trigger`'s."""
        error = self._dump.health.out_of_memory()
        return error and error._replace(message=None)

    def ran_out_of(self, area: str) -> bool:
        return self.out_of_memory is not None and self.out_of_memory.area == area

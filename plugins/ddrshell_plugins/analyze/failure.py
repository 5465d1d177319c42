"""The cause of a dump as records: the headline, the faulting code, its callers, and the stack that led there."""

import textwrap
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ddrshell.analysis.native.block_damage import likely_cause
from ddrshell.analysis.native.code_names import CodeNames
from ddrshell.analysis.native.instructions import Disassembly
from ddrshell.analysis.native.unwinder import NativeStack
from ddrshell.api import (
    Case,
    Fault,
    Fields,
    JavaThread,
    Pointer,
    Record,
    Service,
    Unsupported,
    counted,
    frame_text,
    heading,
    labelled,
    note,
    object_link,
    record,
    thread_link,
)
from ddrshell.model.incident import Reason, Trap

from .._instructions import instruction_records
from .._meanings import Meanings
from .._native_stacks import knows_java, native_stack_records
from .._stacks import frame_fields, frame_line
from .verdict import listed

BEFORE = 4  # instructions
AFTER = 2
NATIVE_FRAMES = 7  # before the first Java frame
FRAMES = 14
WIDTH = 88
ARTICLES = {"foreign function": "a ", "copy stub": "a ", "library load": "a "}
FAULT_ADDRESSES = {
    "protected code": "the pc itself: the code there could not be executed",
    "wild jump": "the pc itself: a call, jump or return went where there is no code",
    "stack overflow": "just beyond the stack pointer: the stack overflowed",
}


class CauseFields(Fields, kind="cause"):
    reason: str
    message: str | None
    source: str | None
    thread: str | None
    native_id: int | None
    block: Pointer | None
    evidence: list[str]


class CrashFields(Fields, kind="crash"):
    signal: str
    signal_code: str | None
    fault_address: Pointer | None
    thread: str | None
    native_id: int | None
    pc: Pointer
    symbol: str | None
    module: str | None
    method: str | None
    line: int | None


class BlameFields(Fields, kind="blame"):
    owner: str | None
    fault: str | None


class CompilationFields(Fields, kind="compilation"):
    compiler: str
    method: str | None
    signature: str | None
    level: str | None
    exclude: str | None


class CallerFields(Fields, kind="caller"):
    through: str | None
    symbol: str | None
    module: str | None
    method: str | None
    line: int | None


class DamagedBlockFields(Fields, kind="damaged_block"):
    address: Pointer
    verdict: str
    size: int | None = None
    callsite: str | None = None
    cause: str | None = None


class Failure:
    def __init__(self, case: Case, meanings: Meanings) -> None:
        self._session, self._vm, self._case, self._meanings = case.session, case.session.vm, case, meanings
        self._cause, self.trigger = case.session.health.cause, case.facts.trigger
        self.incident = self._cause.incident()
        self._java = self.trigger.thread if isinstance(self.trigger.thread, JavaThread) else None
        self._who: dict[str, Any] = {
            "thread": case.name(self._java) if self._java else self._own_thread(),
            "native_id": self.incident.native_id,
        }

    def headline(self) -> Iterator[Record]:
        incident, title, message = self.incident, self.trigger.title, self._case.data(self.trigger.message)
        details: list[tuple[str, object]] = []
        if incident.exception:
            with self._session.problems.guard("the exception"):
                thrown = self._session.wrap(incident.exception)
                details.append(("exception", f"{thrown.class_name}  {object_link(thrown.address)}"))
        elif incident.exception_name:
            details.append(("exception", incident.exception_name))
        if message and len(title) + len(message) < WIDTH and "\n" not in message:
            title += f": {message}"
        elif message:
            details += listed("message", textwrap.wrap(message, WIDTH))
        fields = CauseFields(
            reason=incident.reason.value,
            message=message,
            source=incident.source,
            **self._who,
            block=Pointer(self.trigger.block) if self.trigger.block else None,
            evidence=list(incident.evidence),
        )
        yield record(fields, [title, *_aligned(*details, ("source", incident.source), ("thread", self._thread_text()))])

    def evidence(self) -> Iterator[Record]:
        """Yield where the cause was read. It is a field of the headline, but reads best after all that was found."""
        yield heading(*_aligned(*listed("evidence", self.incident.evidence)))

    def crash(self) -> Iterator[Record]:
        if (trap := self.incident.trap) is None:
            return
        pc, address = trap.registers.pc, trap.info.fault_address
        name, place, target, positions = None, None, None, []
        with self._session.problems.guard("the code that faulted"):
            name = self._session.service(CodeNames).at(pc)
            positions = self._meanings.positions(pc) if name and name.method else []
            if name or self.trigger.has_instructions:
                place = next(self._meanings.of(pc)).text
            elif self._vm.has(Service.PROCESS):
                place = "not in any code"
            target = self._fault_address_text(trap)
        symbol = (name and name.symbol) or trap.symbol
        if symbol and not (name and name.symbol):
            place = f"{symbol}, at {place}" if place else symbol
        method = positions[0].method if positions else name and name.method
        fields = CrashFields(
            signal=trap.info.name,
            signal_code=trap.info.code_name or None,
            fault_address=None if address is None else Pointer(address),
            **self._who,
            pc=Pointer(pc),
            symbol=symbol,
            module=name.module.name if name and name.module else None,
            method=method.full_name if method else None,
            line=positions[0].line if positions else None,
        )
        target = target if address is None else f"{address:#x}  {target or ''}"
        yield record(fields, _aligned(("code", f"{pc:#x}  {place or ''}"), ("address", target)))

    def origin(self) -> Iterator[Record]:
        """Yield what a compiler was compiling, or else the native and the Java code that called what failed."""
        if (code := self._case.facts.failed_code) is None:
            return
        if self.incident.reason != Reason.NATIVE_MEMORY:
            yield record(BlameFields(owner=code.owner, fault=code.fault.kind if code.fault else None), [])
        if compilation := code.compilation:
            method, level = compilation.method, compilation.level or "a level that the dump does not tell"
            name = f"{method.full_name}{method.signature}" if method else "a method that the VM did not note"
            task = CompilationFields(
                compiler=compilation.compiler,
                method=method.full_name if method else None,
                signature=method.signature if method else None,
                level=compilation.level,
                exclude=code.exclusion,
            )
            yield record(task, _aligned(("compiling", f"{name}, by {compilation.compiler} at {level}")))
        elif (java := code.caller) or code.library:
            fields = CallerFields(
                through=code.route,
                symbol=code.library_symbol,
                module=code.library_file,
                method=java.method.full_name if java else None,
                line=java.line if java else None,
            )
            through = f", through {ARTICLES.get(code.route, '')}{code.route}" if code.route else ""
            yield record(fields, _aligned(("from Java", java and frame_text(java) + through)))

    def damaged_block(self) -> Iterator[Record]:
        if not (address := self.trigger.block):
            return
        blocks, link = self._vm.native_blocks, Pointer(address, "!memtag")
        fields = DamagedBlockFields(address=link, verdict=self.trigger.block_verdict)
        if (block := blocks.at(address)) is None:
            yield record(fields, _aligned(("block", f"none starts at the pointer that the VM was given  {link}")))
            return
        cause = likely_cause(block, blocks.neighbours(block.header), aborted_on=True)
        fields.size, fields.callsite, fields.cause = block.size, block.callsite, cause and cause.name
        lines = _aligned(
            ("block", f"{counted(block.size, 'byte')}, {'freed, ' if block.freed else ''}{block.verdict}  {link}"),
            ("made by", block.source or None),
            ("cause", cause and f"likely {cause.name}: {cause.explanation}"),
        )
        yield record(fields, lines)

    def instructions(self, trap: Trap) -> Iterator[Record]:
        pc = trap.registers.pc
        if not (self.trigger.has_instructions or self._vm.has(Service.PROCESS)):
            return
        try:
            listing = self._session.service(Disassembly).around(pc, BEFORE, AFTER)
        except Fault as fault:
            yield note(f"  The code at {pc:#x} is {fault.reason.partition(', and ')[0]}.")
            return
        except Unsupported as lack:
            yield note(f"  Not decoded, as {lack}.")
            return
        if listing.guessed:
            yield note("  Where the instructions before the fault begin is a guess.")
        for shown in instruction_records(self._session, listing.instructions, pc):
            if shown.fields.get("comment") and not self._case.with_data:  # It may quote what an operand points to.
                lines = [shown.lines[0].partition("  ; ")[0].rstrip()]
                shown = replace(shown, fields=shown.fields | {"comment": None}, lines=lines)
            yield shown

    def stack(self, thread: JavaThread | int) -> Iterator[Record]:
        """Yield the frames from the fault on, without those that report it and those that started the thread."""
        if isinstance(thread, JavaThread) and not self._vm.has(Service.NATIVE_STACKS):
            for depth, frame in enumerate(self._session.frames(thread)[:FRAMES]):
                yield record(frame_fields(thread, depth, frame), frame_line(depth, frame), **self._who)
            return
        failed = self._cause.frames()
        frames = failed.frames
        java = [depth for depth, frame in enumerate(frames) if frame.java]
        leading = list(range(min(java[0], NATIVE_FRAMES) if java else len(frames)))
        depths = [*leading, *range(java[0] if java else 0, len(frames) if java else 0)][:FRAMES]
        records = native_stack_records(thread, NativeStack(frames[: depths[-1] + 1] if depths else [], failed.gap))
        shown = -1
        for each in (each for each in records if each.is_result):
            number = each.fields.get("depth")
            if number is None or number in depths:
                if number is not None and number > shown + 1:
                    yield heading(f"       ... {counted(number - shown - 1, 'frame')}")
                shown = shown if number is None else number
                yield replace(each, fields=each.fields | self._who)
        if len(frames) > shown + 1:
            yield heading(f"       ... {counted(len(frames) - shown - 1, 'more frame')}")

    def _own_thread(self) -> str | None:
        """Return the name that a crash log gives to a thread of the VM's own."""
        return self._vm.crash_report.thread_name if self._vm.crash_report else None

    def _thread_text(self) -> str | None:
        if self._java:
            carrier = f", virtual, on {self._case.thread(self._java.carrier)}" if self._java.carrier else ""
            name = self._case.thread(self._java).removeprefix("thread ")  # The label has that word.
            return f"{name}{carrier}  {thread_link(self._java)}"
        if (native_id := self.trigger.thread) is None:
            return None
        report = self._vm.crash_report
        if report and report.thread_type:
            return f"{native_id}, the VM's {report.thread_name or report.thread_type}"
        return f"{native_id}, which is no Java thread" if knows_java(self._vm) else str(native_id)

    def _fault_address_text(self, trap: Trap) -> str | None:
        address = trap.info.fault_address
        code = self._case.facts.failed_code
        kind = code.fault.kind if code and code.fault else None
        if trap.info.name == "SIGSEGV" and trap.info.code_name == "SI_KERNEL":
            if kind == "stack overflow":
                return "not reported: the stack overflowed, which left no room to run the VM's handler"
            return "not reported: the CPU gives none for a non-canonical or misaligned address"
        if address is None or (code and code.raised):
            return None
        if kind in FAULT_ADDRESSES:
            return FAULT_ADDRESSES[kind]
        meaning = next(self._meanings.of(address))
        if meaning.what != "number":
            return meaning.text
        if kind == "null pointer":
            return "not mapped, and so low that a null pointer is likely"
        return meaning.text if self._meanings.is_listed else "not mapped"


def _aligned(*pairs: tuple[str, object]) -> list[str]:
    """Return labelled lines in the columns that all records of the cause share."""
    return labelled((label.ljust(len("exception")), value) for label, value in pairs)

"""The cause of a dump as records: the verdict, the faulting code, its callers, and the stack that led there."""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from ddrshell.analysis.crash.cause import Cause
from ddrshell.analysis.native.block_damage import likely_cause
from ddrshell.analysis.native.code_names import Names
from ddrshell.analysis.native.instructions import Disassembly
from ddrshell.analysis.native.unwinder import NativeStack
from ddrshell.api import (
    Case,
    Fault,
    Fields,
    JavaObject,
    JavaThread,
    Pointer,
    Record,
    Session,
    counted,
    frame_text,
    heading,
    labelled,
    note,
    object_link,
    record,
    simple_value,
    thread_link,
)
from ddrshell.arch.cpu import SMALLEST_PAGE
from ddrshell.model.incident import Incident, Reason, Trap

from .._instructions import instruction_records
from .._meanings import Meanings
from .._native_stacks import native_stack_records
from .._stacks import frame_fields, frame_line

TITLES = {
    Reason.CRASH: "Crash",
    Reason.ASSERTION: "A VM assertion failed",
    Reason.FATAL_ERROR: "Fatal error in the VM",
    Reason.MEMORY_TAG: "The VM aborted on a bad memory tag",
    Reason.JAVA_MEMORY: "Java ran out of memory",
    Reason.NATIVE_MEMORY: "The VM ran out of native memory",
    Reason.ABORT: "The process aborted itself",
    Reason.REQUEST: "Dumped on request",
    Reason.EVENT: "Dumped for an event",
    Reason.SIGNAL: "Ended by a signal",
}
FATAL = (Reason.CRASH, Reason.ASSERTION, Reason.FATAL_ERROR, Reason.ABORT, Reason.MEMORY_TAG)
ROUTES = {"Unsafe": "Unsafe", "foreign function": "a foreign function", "JNI": "JNI"}
BEFORE = 4  # instructions
AFTER = 2
NATIVE_FRAMES = 7  # before the first Java frame
FRAMES = 14
NULL_REACH = 1 << 16
STACK_REACH = 1 << 16
WIDTH = 88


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
    signal_code: str
    fault_address: Pointer | None
    thread: str | None
    native_id: int | None
    pc: Pointer
    symbol: str | None
    module: str | None
    method: str | None
    line: int | None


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
    size: int | None
    callsite: str | None
    cause: str | None


class Failure:
    def __init__(self, session: Session, case: Case, meanings: Meanings) -> None:
        self._session, self._vm, self._case, self._meanings = session, session.vm, case, meanings
        self.cause = session.service(Cause)
        self.incident: Incident = self.cause.incident()
        self.thread = self.cause.thread()
        self.block = self.cause.refused_block() if self.incident.reason == Reason.MEMORY_TAG else None
        self._java = self.thread if isinstance(self.thread, JavaThread) else None
        self._who: dict[str, Any] = {
            "thread": self._java and case.name(self._java),
            "native_id": self.incident.native_id,
        }

    @cached_property
    def message(self) -> str | None:
        """Return the words of the signal, the VM or the exception, without what --no-data must leave out."""
        incident = self.incident
        message = str(incident.trap.info) if incident.trap else incident.message
        if incident.reason in (Reason.FATAL_ERROR, Reason.ABORT):  # Anything may be formatted into these.
            message = self._case.data(message)
        elif incident.reason == Reason.ASSERTION and message:  # The condition is source code; what follows is not.
            message = self._case.data(message) or message.partition(": ")[0]
        if incident.exception and not message:
            with self._session.problems.guard("the exception"):
                thrown = JavaObject(self._vm.objects, incident.exception)
                words = simple_value(thrown.field_of("java.lang.Throwable", "detailMessage"))
                message = self._case.data(words if isinstance(words, str) else None)
        return message

    def verdict(self) -> Iterator[Record]:
        incident, message = self.incident, self.message
        facts: list[tuple[str, object]] = []
        if incident.exception:
            with self._session.problems.guard("the exception"):
                thrown = JavaObject(self._vm.objects, incident.exception)
                facts.append(("exception", f"{thrown.java_class.name}  {object_link(thrown.address)}"))
        title = TITLES[incident.reason]
        if message and len(title) + len(message) < WIDTH and "\n" not in message:
            title += f": {message}"
        elif message:
            facts += _wrapped("message", message)
        facts += [("source", incident.source), ("thread", self._thread_text())]
        yield record(
            CauseFields(
                reason=incident.reason.value,
                message=message,
                source=incident.source,
                **self._who,
                block=Pointer(self.block) if self.block else None,
                evidence=list(incident.evidence),
            ),
            [title, *_facts(facts)],
        )

    def evidence(self) -> Iterator[Record]:
        """Yield where the cause was read. It is a field of the verdict, but reads best after all that was found."""
        yield heading(
            *_facts(("" if number else "evidence", text) for number, text in enumerate(self.incident.evidence))
        )

    def crash(self, trap: Trap) -> Iterator[Record]:
        pc, address = trap.registers.pc, trap.info.fault_address
        name, place, target, positions = None, None, None, []
        with self._session.problems.guard("the code that faulted"):
            name = self._session.service(Names).at(pc)
            positions = self._meanings.positions(pc) if name and name.method else []
            place = next(self._meanings.of(pc)).text if self._vm.memory.readable(pc) or name else "not in any code"
            target = self._target(trap)
        symbol = (name and name.symbol) or trap.symbol
        if symbol and not (name and name.symbol):
            place = f"{symbol}, at {place}"
        method = positions[0].method if positions else name and name.method
        yield record(
            CrashFields(
                signal=trap.info.name,
                signal_code=trap.info.code_name,
                fault_address=None if address is None else Pointer(address),
                **self._who,
                pc=Pointer(pc),
                symbol=symbol,
                module=name.module.name if name and name.module else None,
                method=method.full_name if method else None,
                line=positions[0].line if positions else None,
            ),
            _facts(
                [
                    ("code", f"{pc:#x}  {place or ''}"),
                    ("address", target if address is None else f"{address:#x}  {target or ''}"),
                ]
            ),
        )

    def origin(self) -> Iterator[Record]:
        """Yield what a compiler was compiling, or else the native and the Java code that called what failed."""
        if self.incident.reason not in (*FATAL, Reason.NATIVE_MEMORY) or not self._vm.target.has_process:
            return
        if compilation := self.cause.compilation():
            method, level = compilation.method, compilation.level or "a level that the dump does not tell"
            name = f"{method.full_name}{method.signature}" if method else "a method that the VM did not note"
            yield record(
                CompilationFields(
                    compiler=compilation.compiler,
                    method=method.full_name if method else None,
                    signature=method.signature if method else None,
                    level=compilation.level,
                    exclude=self._vm.code.exclusion(method) if method else None,
                ),
                _facts([("compiling", f"{name}, by {compilation.compiler} at {level}")]),
            )
            return
        _, library, route, _, java = self.cause.callers()
        code = library.name if library else None
        if code or java:
            yield record(
                CallerFields(
                    through=route,
                    symbol=code.symbol if code else None,
                    module=code.module.name if code and code.module else None,
                    method=java.method.full_name if java else None,
                    line=java.line if java else None,
                ),
                _facts([("from Java", java and frame_text(java) + (f", through {ROUTES[route]}" if route else ""))]),
            )

    def damaged_block(self, address: int) -> Iterator[Record]:
        blocks = self._vm.native_blocks
        block, link = blocks.at(address), Pointer(address, "!memtag")
        if block is None:
            lines = _facts([("block", f"none starts at the pointer that the VM was given  {link}")])
            yield record(
                DamagedBlockFields(address=link, verdict="NOT_A_TAG", size=None, callsite=None, cause=None), lines
            )
            return
        cause = likely_cause(block, blocks.neighbours(block.header), aborted_on=True)
        facts = [
            ("block", f"{counted(block.size, 'byte')}, {'freed, ' if block.freed else ''}{block.verdict}  {link}"),
            ("made by", block.source or None),
            ("cause", cause and f"likely {cause.name}: {cause.explanation}"),
        ]
        yield record(
            DamagedBlockFields(
                address=link,
                verdict=block.verdict.value,
                size=block.size,
                callsite=block.callsite,
                cause=cause and cause.name,
            ),
            _facts(facts),
        )

    def instructions(self, trap: Trap) -> Iterator[Record]:
        pc = trap.registers.pc
        try:
            listing = self._session.service(Disassembly).around(pc, BEFORE, AFTER)
        except Fault as fault:
            yield note(f"  The code at {pc:#x} is {fault.reason.partition(', and ')[0]}.")
            return
        if listing.guessed:
            yield note("  Where the instructions before the fault begin is a guess.")
        for found in instruction_records(self._session, listing.instructions, pc):
            if found.fields.get("comment") and not self._case.with_data:  # It may quote what an operand points to.
                lines = [found.lines[0].partition("  ; ")[0].rstrip()]
                found = replace(found, fields=found.fields | {"comment": None}, lines=lines)
            yield found

    def stack(self, thread: JavaThread | int) -> Iterator[Record]:
        """Yield the frames from the fault on, without those that report it and those that started the thread."""
        if isinstance(thread, JavaThread) and not self._vm.target.has_process:
            for depth, frame in enumerate(self._session.frames(thread)[:FRAMES]):
                shown = record(frame_fields(thread, depth, frame), frame_line(depth, frame))
                yield replace(shown, fields=shown.fields | self._who)
            return
        yield from self._mixed_stack(thread)

    def _mixed_stack(self, thread: JavaThread | int) -> Iterator[Record]:
        failed = self.cause.frames()
        frames = failed.frames
        java = [depth for depth, frame in enumerate(frames) if frame.java]
        leading = list(range(min(java[0], NATIVE_FRAMES) if java else len(frames)))
        depths = [*leading, *range(java[0] if java else 0, len(frames) if java else 0)][:FRAMES]
        found = native_stack_records(thread, NativeStack(frames[: depths[-1] + 1] if depths else [], failed.gap))
        shown = -1
        for each in (each for each in found if each.is_result):
            depth = each.fields.get("depth")
            if depth is None or depth in depths:
                if depth is not None and depth > shown + 1:
                    yield heading(f"       ... {counted(depth - shown - 1, 'frame')}")
                shown = shown if depth is None else depth
                yield replace(each, fields=each.fields | self._who)
        if len(frames) > shown + 1:
            yield heading(f"       ... {counted(len(frames) - shown - 1, 'more frame')}")

    def _thread_text(self) -> str | None:
        if self._java:
            carrier = f", virtual, on {self._case.thread(self._java.carrier)}" if self._java.carrier else ""
            name = self._case.thread(self._java).removeprefix("thread ")  # The label has that word.
            return f"{name}{carrier}  {thread_link(self._java)}"
        if self.thread is None:
            return None
        return str(self.thread) if self._vm.lost else f"{self.thread}, which is no Java thread"

    def _target(self, trap: Trap) -> str | None:
        address = trap.info.fault_address
        if trap.info.name == "SIGSEGV" and trap.info.code_name == "SI_KERNEL":
            # With no room for the handler's frame, the kernel ends the process and forgets the first signal.
            sp = trap.registers.sp
            stack = (found for found in self._vm.target.regions if "w" in found.permissions)
            if trap.context is None and not any(found.start + SMALLEST_PAGE <= sp < found.end for found in stack):
                return "not reported: the stack overflowed, which left no room to run the VM's handler"
            return "not reported: the CPU gives none for a non-canonical or misaligned address"
        if address is None:
            return None
        if address == trap.registers.pc and trap.info.name == "SIGSEGV":
            return "the pc itself: a call, jump or return went where there is no code"
        meaning = next(self._meanings.of(address))
        if meaning.what == "number" and address < NULL_REACH:
            return "not mapped, and so low that a null pointer is likely"
        if trap.info.name == "SIGSEGV" and -SMALLEST_PAGE < trap.registers.sp - address < STACK_REACH:
            return "just beyond the stack pointer: the stack overflowed"
        return "not mapped" if meaning.what == "number" else meaning.text


def _facts(pairs: Iterable[tuple[str, object]]) -> list[str]:
    """Return labelled lines in the columns that all records of the cause share."""
    return labelled((label.ljust(len("exception")), value) for label, value in pairs)


def _wrapped(label: str, text: str) -> list[tuple[str, object]]:
    return [("" if number else label, line) for number, line in enumerate(textwrap.wrap(text, WIDTH))]

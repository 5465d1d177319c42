"""What a 64-bit value means in this process."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ddrshell.analysis.crash.stack_places import stack_place
from ddrshell.analysis.native.areas import known_areas
from ddrshell.analysis.native.code_names import CodeName, CodeNames
from ddrshell.analysis.native.unwinder import Unwinder
from ddrshell.api import (
    Case,
    Damaged,
    Fault,
    Pointer,
    Service,
    Session,
    Unsupported,
    class_link,
    counted,
    frame_text,
    object_link,
    quoted,
    thread_link,
)
from ddrshell.arch.cpu import SMALLEST_PAGE
from ddrshell.internal import Space
from ddrshell.model.classes import ABSTRACT, NATIVE
from ddrshell.model.code import Area, Position
from ddrshell.plumbing.problems import remembered
from ddrshell.target.modules import Module

PREVIEW = 40
SHORTEST_TEXT = 6
CODE_CACHE = "code cache"


class Meaning(NamedTuple):
    what: str  # "object", "field", "class", "method", "thread", "code", "symbol", "stack", "block", "heap", ...
    text: str
    link: Pointer | None = None


class Meanings:
    """Says what values are. With `search`, it also walks the heap and looks for a tagged block."""

    def __init__(self, session: Session, case: Case, search: bool = False) -> None:
        self._session, self._vm, self.case, self._search = session, session.vm, case, search
        self.problems, self.is_listed = (
            session.problems,
            not (session.has(Service.PROCESS) or session.has(Service.OBJECTS)),
        )

    def of(self, value: int, sp: int | None = None) -> Iterator[Meaning]:
        """Yield at least one meaning, the most specific first. `sp` is the stack pointer beside a register's value."""
        is_known = False
        for finder in self._finders(value, sp):
            with self.problems.guard(f"what {value:#x} is"), suppress(Unsupported):
                for meaning in finder(value):
                    is_known = True
                    yield meaning
        if not is_known and self.is_listed:
            yield self._listed_number(value)
        elif not is_known:
            yield self._number(value) if self._vm.has(Service.PROCESS) else Meaning("number", "the id of no object")

    def _finders(self, value: int, sp: int | None) -> list[Callable[[int], Iterator[Meaning]]]:
        if value < SMALLEST_PAGE:
            return []
        if self.is_listed:
            return [self._listed]
        if not self._vm.has(Service.PROCESS):
            return [self._object]
        if not self._vm.has(Service.THREADS):
            return [self._code, self._mapping]
        stack = partial(self._stack, sp=sp)
        return [self._object, self._structure, self._code, stack, self._heap, self._segment, self._block, self._mapping]

    def positions(self, pc: int) -> list[Position]:
        return list(self._vm.code.positions(range(pc, pc + 1))) if self._vm.has(Service.CODE) else []

    def _listed(self, value: int) -> Iterator[Meaning]:
        """Yield what a text tells of a value: in its lists, and in a crash log's own remark on a register."""
        name, report = self._session.service(CodeNames).at(value), self._vm.crash_report
        link = Pointer(value, "!disassemble") if report and report.memory.readable(value) else None
        if name and name.symbol:
            text = f"{name.brief} in {name.module.name}" if name.module else str(name)
            yield Meaning(
                "symbol" if name.module else "code", f"compiled {text}" if name.kind == "compiled" else text, link
            )
        for thread in self._vm.known_threads():
            if thread.address == value:
                yield Meaning(
                    "thread",
                    f"the {self._vm.thread_type or 'structure'} of {self.case.thread(thread)}",
                    thread_link(thread),
                )
        if report and value in report.remarks:
            yield Meaning(*report.remarks[value])
        if name and not name.symbol:
            yield Meaning("library", str(name), link)
        if report is None:
            return
        if area := self._area_at(value):
            if area.thread:
                yield Meaning("stack", f"stack of {self.case.thread(area.thread)}", thread_link(area.thread))
            elif area.is_stack:
                yield Meaning("stack", area.use)
            else:
                yield Meaning("code" if area.use == CODE_CACHE else "heap", f"in the {area.use}")
        if mapping := report.mapping_at(value):
            text = (self.case.data(mapping.path) or "a mapped file") if mapping.path else "anonymous memory"
            access = f" {mapping.permissions}" if mapping.permissions else ""
            yield Meaning("mapping", f"{text},{access} from {mapping.start:#x} to {mapping.end:#x}")

    def _listed_number(self, value: int) -> Meaning:
        if value < SMALLEST_PAGE:
            return self._number(value)
        report = self._vm.crash_report
        return Meaning("number", "not a mapped address" if report and report.lists_all_mappings else "no known address")

    def _object(self, value: int) -> Iterator[Meaning]:
        try:
            obj = self._vm.objects.identify(value)
        except Damaged:
            return
        text, link = self.case.object(obj), object_link(obj.address)
        text = f"the Class object of {obj.mirrored_class.name}" if obj.mirrored_class else text
        if obj.address == value:
            yield Meaning("object", text, link)
        elif self._space(value):
            yield Meaning("reference", f"old address of {text}", link)
        else:
            yield Meaning("reference", f"{'compressed' if value < 1 << 32 else 'coloured'} reference to {text}", link)

    def _structure(self, value: int) -> Iterator[Meaning]:
        vm = self._vm
        if not vm.memory.readable(value):
            return
        size = vm.types.size(vm.thread_type)
        for thread in vm.threads.platform():
            if 0 <= (offset := value - thread.address) < size:
                fields = vm.types.fields(vm.thread_type).values()
                field = next((field.name for field in fields if field.offset == offset and not field.static), None)
                text = f"the {vm.thread_type} of {self.case.thread(thread)}"
                if offset:
                    text = f"field {field} of {text}" if field else f"{offset:#x} bytes into {text}"
                yield Meaning("thread", text, thread_link(thread))
                return
        with self.problems.held_back():  # Most values are neither, and that is no damage.
            named = self._class_or_method(value)
        if named:
            yield named

    def _class_or_method(self, value: int) -> Meaning | None:
        with suppress(Damaged):
            java_class = self._vm.classes.at(value)
            return Meaning("class", f"class {java_class.name}", class_link(java_class))
        with suppress(Damaged):
            method = self._vm.classes.method_at(value)
            link = class_link(method.owner) if method.modifiers & (NATIVE | ABSTRACT) else Pointer(value, "!bytecodes")
            return Meaning("method", f"method {method.full_name}{method.signature}", link)
        return None

    def _code(self, value: int) -> Iterator[Meaning]:
        name = self._session.service(CodeNames).at(value)
        if name is None or (isinstance(name.module, Module) and not name.module.segments):  # such as a class archive
            return
        if isinstance(name.module, Module):
            link = Pointer(value, "!disassemble" if name.module.loads(value, "x") else "!hexdump")
            text = f"{name} in {name.module.name}" if name.symbol else str(name)
            yield Meaning("symbol" if name.symbol else "library", text, link)
        else:
            yield Meaning("code", self._generated_code_text(name, value), Pointer(value, "!disassemble"))

    def _generated_code_text(self, name: CodeName, value: int) -> str:
        if name.kind != "compiled":
            return str(name)
        code, positions = self._vm.code.at(value), self.positions(value)
        text = f"compiled {name}" + (f" ({code.compiler})" if code and code.compiler else "")
        if positions and positions[0].line is not None:
            inlined = f" of inlined {positions[0].method.full_name}" if len(positions) > 1 else ""
            return f"{text}, line {positions[0].line}{inlined}"
        return text

    def _stack(self, value: int, sp: int | None) -> Iterator[Meaning]:
        area = self._area_at(value)
        if area is None and self._search and not self._space(value) and self._vm.memory.readable(value):
            area = next((area for area in self._vm.code.unmounted_stacks() if area.start <= value < area.end), None)
        if area is None or not area.is_stack:
            return
        if area.thread is None:
            yield Meaning("stack", f"{area.use}, which is no Java thread", Pointer(value, "!hexdump"))
            return
        unwinder, stack, thread = self._session.service(Unwinder), range(area.start, area.end), area.thread
        place = stack_place(unwinder, thread, stack, value, sp)
        if place.frame is None and not thread.virtual and (mounted := self._vm.threads.mounted_on(thread)):
            inner = stack_place(unwinder, mounted, stack, value, sp)  # On HotSpot it runs on its carrier's stack.
            if inner.frame:
                thread, place = mounted, inner
        text = f"{area.stack_kind} of {self.case.thread(thread)}"
        if place.frame:
            link = Pointer(thread.address, f"!stackslots --frame {place.depth}")
            yield Meaning("stack", f"{text}, {place.part} {frame_text(place.frame)}", link)
        else:
            link = Pointer(thread.address, "!stack" if thread.virtual else "!nativestack")
            yield Meaning("stack", f"{text}, {place.part}" if place.part else text, link)

    def _segment(self, value: int) -> Iterator[Meaning]:
        area = self._area_at(value)
        if area and not area.is_stack and area.use != CODE_CACHE:
            text = f"in a segment of the {area.use}, {area.start:#x} to {area.end:#x}"
            yield Meaning("segment", text, Pointer(value, "!hexdump") if self._vm.memory.readable(value) else None)

    def _heap(self, value: int) -> Iterator[Meaning]:
        space = self._space(value)
        if space is None:
            return
        if self._search and not any(self._object(value)) and (place := self._session.heap.place_of(value)):
            text = f"{place.part} of {self.case.object(place.object)}"
            yield Meaning("field", text, object_link(place.object.address))
        link = None if self._search else Pointer(value, "!whatis")
        yield Meaning("heap", f"in the Java heap: {space.kind}, {space.start:#x} to {space.end:#x}", link)

    def _block(self, value: int) -> Iterator[Meaning]:
        if not self._search or self._space(value) or not self._vm.memory.readable(value):
            return
        blocks = self._vm.native_blocks
        if block := blocks.containing(value) or blocks.at(value):
            state = "damaged" if block.damage else "tagged"
            place = "the start" if value == block.address else blocks.describe_inside(block, value)
            source = f" from {block.source}" if block.source else ""
            text = f"{place} of a {'freed' if block.freed else state} block of {counted(block.size, 'byte')}{source}"
            yield Meaning("block", text, Pointer(block.address, "!memtag"))

    def _mapping(self, value: int) -> Iterator[Meaning]:
        segment, module = self._vm.target.region_at(value), self._vm.target.modules.at(value)
        if segment is None and module is None:
            return
        area = self._area_at(value)
        named = module and (self.case.data(module.path) or (module.name if module.segments else "a mapped file"))
        text = named or (CODE_CACHE if area and area.use == CODE_CACHE else "anonymous memory")
        if segment:
            text += f", {segment.permissions} from {segment.start:#x} to {segment.end:#x}"
        try:
            start, end, *_ = self._vm.memory.extent_at(value)
        except Fault:
            yield Meaning("mapping", f"{text}, not in the core")
            return
        preview = self._text(self._vm.memory.read(value, min(PREVIEW, end - max(start, value))))
        link = Pointer(value, "!hexdump" if self._search else "!whatis")
        yield Meaning("mapping", f"{text}, holds {preview}" if preview else text, link)

    def _number(self, value: int) -> Meaning:
        signed = value - ((value >> 63) << 64)
        if abs(signed) < 1 << 16:
            return Meaning("number", f"the number {signed}" if value else "null, or the number 0")
        text = self._text(self._vm.memory.order.bytes_of(value))
        as_text = f", or the text {text}" if text else ""
        return Meaning("number", f"not a mapped address: the number {signed}{as_text}")

    def _text(self, data: bytes) -> str | None:
        text = data.partition(b"\0")[0].decode("latin-1")
        is_text = len(text) >= SHORTEST_TEXT and text.isascii() and text.isprintable()
        return self.case.data(quoted(text)) if is_text else None

    def _space(self, value: int) -> Space | None:
        return next((space for space in self._spaces() if space.start <= value < space.end), None)

    @remembered
    def _spaces(self) -> list[Space]:
        with self.problems.guard("the heap's spaces"), suppress(Unsupported):
            return list(self._vm.heap_shape.spaces())
        return []

    def _area_at(self, value: int) -> Area | None:
        return next((area for area in self._areas() if area.start <= value < area.end), None)

    @remembered
    def _areas(self) -> list[Area]:
        return known_areas(self._vm)

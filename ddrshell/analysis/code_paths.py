"""What the code of a waiting thread has done and has yet to do, from its frames' bytecodes. Only a core has those."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from ddrshell.javalib.frames import CLASS_LIBRARY
from ddrshell.model.bytecodes import JUMPS, Bytecode
from ddrshell.model.classes import ABSTRACT, NATIVE, JavaClass, JavaField, JavaMethod
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import Frame
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.problems import remembered

MAX_FRAMES = 40  # of one stack, whose code is read
MAX_METHODS = 1000  # of a class and those nested in it
MAX_CALLEES = 40  # methods that are followed from one piece of code
GUARD_LENGTH = 2  # bytecodes from a wait to the jump back to its condition: the jump, after perhaps a pop


def code_of(vm: Vm, method: JavaMethod) -> list[Bytecode]:
    """Return a method's bytecodes, or none if it has none or the dump does not give them."""
    if vm.has(Service.CODE) and not method.modifiers & (NATIVE | ABSTRACT):
        with vm.problems.held_back(), suppress(ShellError):
            return list(vm.code.bytecodes(method))
    return []


def member_of(bytecode: Bytecode) -> str:
    """Return the field or the method that it names, or ""."""
    return str(bytecode.constant.value) if bytecode.constant and bytecode.constant.kind in ("field", "method") else ""


def jump_targets(bytecode: Bytecode) -> list[int]:
    if bytecode.name in JUMPS or bytecode.name.endswith("switch"):
        return [int(bytecode.operands[0]), *(target for _, target in bytecode.cases)]
    return []


def loop_spans(code: Sequence[Bytecode], bci: int) -> list[tuple[int, int]]:
    """Return the first and the last index of each loop round a place, the innermost first."""
    ends = {target: each.bci for each in code for target in jump_targets(each) if target <= each.bci}
    return sorted(((start, end) for start, end in ends.items() if start <= bci <= end), reverse=True)


class CodePaths:
    """In a dump without code, every method is empty."""

    def __init__(self, vm: Vm) -> None:
        self._vm, self.problems, self.has_code = vm, vm.problems, vm.has(Service.CODE)

    @remembered
    def bytecodes(self, method: JavaMethod) -> Sequence[Bytecode]:
        if self.has_code and not method.modifiers & (NATIVE | ABSTRACT):
            with self.problems.guard(f"the code of {method.full_name}"):
                return list(self._vm.code.bytecodes(method))
        return []

    def members(self, method: JavaMethod, start: int = 0, stop: int | None = None) -> list[str]:
        """Return the fields and methods that the code names from one index to before another."""
        codes = (code for code in self.bytecodes(method) if start <= code.bci and (stop is None or code.bci < stop))
        return list(filter(None, map(member_of, codes)))

    def names(self, method: JavaMethod, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.search, self.members(method)))

    def callee(self, frame: Frame) -> str:
        """Return the method that a frame is calling, as its code names it; "" if that is unknown."""
        return "" if frame.bci is None else "".join(self.members(frame.method, frame.bci, frame.bci + 1))

    def receiver(self, frame: Frame) -> str:
        """Return the field that a frame named just before its present call, or "" if it named a method."""
        last = "".join(self.members(frame.method, 0, frame.bci or 0)[-1:])
        return "" if "(" in last else last

    def calls_later(self, frames: Sequence[Frame], pattern: re.Pattern[str]) -> bool:
        later = (self.members(frame.method, frame.bci + 1) for frame in frames[:MAX_FRAMES] if frame.bci is not None)
        return any(pattern.search(member) for members in later for member in members)

    def taken(self, frames: Sequence[Frame], takes: re.Pattern[str], gives: re.Pattern[str]) -> Iterator[str]:
        """Yield what the frames have taken and have yet to give back: the field named just before the call, or ""."""
        for frame in frames[:MAX_FRAMES]:
            if not self.calls_later([frame], gives):
                continue
            passed, held = self.members(frame.method, 0, frame.bci or 0), list[str]()
            for before, member in zip(["", *passed], passed, strict=False):
                if "(" in member and takes.search(member):
                    held.append("" if "(" in before else before)
                elif held and gives.search(member):
                    held.pop()
            yield from held

    def has_taken(self, frames: Sequence[Frame], takes: re.Pattern[str], gives: re.Pattern[str]) -> bool:
        return bool(list(self.taken(frames, takes, gives)))

    def _loops_around(self, frame: Frame) -> list[tuple[int, int]]:
        return loop_spans(self.bytecodes(frame.method), frame.bci or 0)

    def innermost_loop(self, frame: Frame) -> Sequence[str]:
        """Return the fields and methods that the innermost loop round a frame's position names."""
        return self._innermost_loop(frame.method, frame.bci or 0)

    @remembered
    def _innermost_loop(self, method: JavaMethod, bci: int) -> Sequence[str]:
        loops = loop_spans(self.bytecodes(method), bci)
        return self.members(method, *loops[0]) if loops else []

    def ahead(self, frame: Frame) -> list[str]:
        """Return the fields and methods that a frame may yet come to, when its present call has returned."""
        starts = [start for start, _ in self._loops_around(frame)]
        return self.members(frame.method, min(starts, default=0 if frame.bci is None else frame.bci + 1))

    def callees(self, members: Sequence[str]) -> list[JavaMethod]:
        """Return the program's methods that these members name."""
        calls = (member for member in members if "(" in member and not member.startswith(CLASS_LIBRARY))
        names = {call.partition("(")[0] for call in calls}
        classes = self._vm.classes.prepared(*sorted({name.rpartition(".")[0] for name in names}))
        return [method for each in classes for method in each.methods if method.full_name in names][:MAX_CALLEES]

    def with_callees(self, members: Sequence[str]) -> tuple[list[str], bool]:
        """Return these members with those that the program's methods among them lead to, and whether that is all."""
        reached, followed = list(dict.fromkeys(members)), 0
        is_all = True
        for member in reached:
            if "(" not in member or member.startswith(CLASS_LIBRARY):
                continue
            if (followed := followed + 1) > MAX_CALLEES:
                return reached, False
            methods = self.callees([member])
            is_all &= bool(methods) and all(map(self.bytecodes, methods))
            reached += dict.fromkeys(each for method in methods for each in self.members(method) if each not in reached)
        return reached, is_all

    def statics(self, members: Sequence[str]) -> list[tuple[JavaField, JavaObject]]:
        """Return the program's static fields among these members, each with its object."""
        named = {each.partition(":")[0] for each in members if "(" not in each and not each.startswith(CLASS_LIBRARY)}
        classes = self._vm.classes.prepared(*sorted({name.rpartition(".")[0] for name in named}))
        fields = (field for each in classes for field in each.static_fields if f"{each.name}.{field.name}" in named)
        values = ((field, self._vm.objects.read(self._vm.objects.static_slot(field))) for field in fields)
        return [(field, value) for field, value in values if isinstance(value, JavaObject)]

    def books_time(self, method: JavaMethod, clock: re.Pattern[str]) -> bool:
        """Return whether a method, or one of its class that it calls, reads a clock and stores a number in a field."""
        nearby = [
            method,
            *(each for each in self.callees(self.members(method)) if each.class_name == method.class_name),
        ]
        stores = (code.constant for each in nearby for code in self.bytecodes(each) if code.name == "putfield")
        is_stored = any(str(field.value).endswith((":J", ":D")) for field in stores if field)
        return is_stored and any(self.names(each, clock) for each in nearby)

    def loops(self, frames: Sequence[Frame]) -> list[str]:
        """Return the loops that a stack is in: "guard" for one that only waits again, and "work" for any other."""
        found = []
        for depth, frame in enumerate(frames[:MAX_FRAMES]):
            at = frame.bci or 0
            for distance, code in enumerate(each for each in self.bytecodes(frame.method) if each.bci >= at):
                if code.name.startswith(("goto", "if")) and int(code.operands[0]) <= at:
                    found.append("guard" if depth == 0 and distance <= GUARD_LENGTH else "work")
        return found

    def nest(self, java_class: JavaClass) -> list[JavaMethod]:
        """Return the methods of a class, and of those that are nested in it."""
        inner = (each for each in self._vm.classes.all() if each.name.startswith(f"{java_class.name}$"))
        classes = [java_class, *(each for each in inner if each.loader == java_class.loader and not each.is_array)]
        return list(islice((method for each in classes for method in each.methods), MAX_METHODS))

"""What the bytecodes of a loop do: whether a turn can change nothing, and which links it follows."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from ddrshell.analysis.code_paths import code_of, jump_targets, loop_spans, member_of
from ddrshell.model.bytecodes import Bytecode
from ddrshell.model.threads import Frame
from ddrshell.model.vm import Vm

CALL_DEPTH = 3  # of the program's methods that are followed from a loop
MAX_CALLEES = 40
MAX_BODY = 600  # bytecodes of a loop that is examined, which takes their square in time
LOCAL = re.compile(r"[ilfda](load|store)(?:_(\d)|_w)?|(iinc)(?:_w)?")
WRITES = re.compile(r"put(field|static)|[ilfdabcs]astore|invokedynamic")
ENDS = re.compile(r"[ilfda]?return|athrow|ret")
COUNTS = re.compile(r"[il]const_1 [il]add (put\w+|[il]store\w*)")
# Calls of the class library, by what a turn that makes them and finds nothing to do has done.
YIELDS = re.compile(r"Thread\.(yield|onSpinWait)\(")
TRIES = re.compile(r"\.(tryLock|tryAcquire)\(\)|AtomicBoolean\.(compareAndSet|getAndSet)\(")
POLLS = re.compile(r"(Queue|Deque)\.(poll|peek)(First|Last)?\(\)|(Queue|Deque|List)\.(isEmpty|size)\(")
ASKS = re.compile(
    r"Atomic\w+\.get\(\)|^java\.[\w.$]+\.(is[A-Z]\w*|getCount|getState|currentThread|available|ready|hasRemaining)\("
    r"|String\.(length|charAt|indexOf|startsWith|equals)\(|Buffer\.(remaining|position|limit)\(\)"
    r"|(Boolean|Integer|Long)\.(valueOf|\w+Value)\(|Map\.(get|containsKey)\("
)
MINDS_INTERRUPT = re.compile(r"\.(isInterrupted|interrupted)\(")
SWAPS = re.compile(r"Atomic\w+\.compareAndSet\(")


class CodeLoop:
    """One loop that a frame is in."""

    def __init__(self, vm: Vm, frame: Frame, body: Sequence[Bytecode]) -> None:
        self._vm, self.frame, self.body = vm, frame, body
        self._following = {each.bci: _following(each, after) for each, after in pairwise([*body, None]) if each}

    @cached_property
    def calls(self) -> list[str]:
        """Return the methods that it calls, and those that the program's methods among them call."""
        return [member_of(each) for code in self.with_callees for each in code if each.name.startswith("invoke")]

    @cached_property
    def with_callees(self) -> list[Sequence[Bytecode]]:
        codes, seen = [(self.body, 0)], set[str]()
        for code, depth in codes:
            for call in (member_of(each) for each in code if each.name.startswith("invoke")):
                if call not in seen and depth < CALL_DEPTH and len(codes) < MAX_CALLEES:
                    seen.add(call)
                    codes += [(callee, depth + 1)] if (callee := self._own_code(call)) else []
        return [code for code, _ in codes]

    def makes(self, calls: re.Pattern[str]) -> bool:
        return any(map(calls.search, self.calls))

    @cached_property
    def carried(self) -> set[int]:
        """Return the locals in which one turn leaves something for the next, other than a mere count of the turns."""
        counting, first, stored = self._counting, dict[int, str](), set[int]()
        for each in self.body:
            if (access := _local(each)) and each.bci not in counting:
                first.setdefault(access[1], access[0])
            if access and access[0] != "load":
                stored.add(access[1])
        return {slot for slot in stored if first.get(slot, "store") != "store"}

    @cached_property
    def idle_turn(self) -> Sequence[Bytecode]:
        """Return the bytecodes of the turns that pass the frame's place and change nothing; or none."""
        inner_heads = {target for bci, targets in self._following.items() for target in targets if target <= bci}
        head = self.body[0].bci
        inert = {each.bci for at, each in enumerate(self.body) if self._is_inert(self.body, at, CALL_DEPTH)}
        inert -= inner_heads - {head}
        ahead = {bci: self._reached(bci, inert.__contains__) for bci in inert}
        turn = {bci for bci in ahead.get(head, ()) if head in ahead[bci]}
        return [each for each in self.body if each.bci in turn] if self.frame.bci in turn else []

    @property
    def does_nothing_else(self) -> bool:
        """Return whether every turn is an idle one, as in a wait for a flag."""
        head = self.body[0].bci
        turning = self._reached(head, self._following.__contains__)
        others = turning - {each.bci for each in self.idle_turn}
        return not any(head in self._reached(bci, self._following.__contains__) for bci in others)

    def ends_after(self, line: int | None) -> bool:
        """Return whether it goes round only if the call on that line throws."""
        method = self.frame.method
        calls = [each.bci for each in self.body if each.name.startswith("invoke") and method.line_at(each.bci) == line]
        return any(self.body[0].bci not in self._reached(bci, self._following.__contains__) for bci in calls)

    def links_to_null(self) -> set[str]:
        """Return the fields along which it walks until it meets null. A walk round an intended ring expects no null."""
        links = set()
        for at, each in enumerate(self.body):
            stores = (_local(later) for later in self.body[at + 1 : at + 4] if later.name.startswith("astore"))
            if (store := next(stores, None)) and store[1] in self.carried and (field := self._field_read(each)):
                tested = (before for before, test in pairwise(self.body) if test.name in ("ifnull", "ifnonnull"))
                if any(self._field_read(one) == field or (_local(one) or store)[1] == store[1] for one in tested):
                    links.add(field)
        return links

    def _field_read(self, bytecode: Bytecode) -> str | None:
        """Return the name of the field that it reads, itself or through a getter."""
        member = member_of(bytecode)
        if member.endswith(".getCause()Ljava/lang/Throwable;"):
            return "cause"
        reads = [each for each in self._own_code(member) or [bytecode] if each.name == "getfield"]
        return member_of(reads[0]).partition(":")[0].rpartition(".")[2] if len(reads) == 1 else None

    @cached_property
    def _counting(self) -> set[int]:
        """Return the places that add one to a local, or to a field that the loop reads for nothing else."""
        places = {each.bci for each in self.body if each.name == "iinc" and each.operands[1] == 1}
        reads = [member_of(each) for each in self.body if each.name.startswith("get")]
        for at in range(1, len(self.body) - 2):
            load, *adding = self.body[at - 1 : at + 3]
            if COUNTS.fullmatch(" ".join(each.name for each in adding)) and reads.count(member_of(adding[-1])) <= 1:
                places |= {load.bci, adding[-1].bci}
        return places

    def _is_inert(self, code: Sequence[Bytecode], at: int, depth: int) -> bool:
        bytecode, member = code[at], member_of(code[at])
        if code is self.body and (access := _local(bytecode)):
            return access[0] == "load" or access[1] not in self.carried
        if WRITES.fullmatch(bytecode.name):
            return code is self.body and bytecode.bci in self._counting
        if not bytecode.name.startswith("invoke") or any(each.search(member) for each in (YIELDS, TRIES, POLLS, ASKS)):
            return True
        if SWAPS.search(member):  # One that expects a constant takes a lock. Any other is retried with a new value.
            return any("const" in each.name for each in code[max(at - 2, 0) : at - 1])
        callee = self._own_code(member) if depth else []
        is_getter = bool(callee) and not any(target <= each.bci for each in callee for target in jump_targets(each))
        return is_getter and all(self._is_inert(callee, number, depth - 1) for number in range(len(callee)))

    def _own_code(self, call: str) -> list[Bytecode]:
        """Return the code of a method of the program's, as the class that a call names has it."""
        path, bracket, signature = call.partition("(")
        owner, _, name = path.rpartition(".")
        if not bracket or owner.startswith(("java.", "jdk.", "sun.")):
            return []
        methods = (method for each in self._vm.classes.named(owner)[:1] for up in each.lineage for method in up.methods)
        method = next((each for each in methods if (each.name, each.signature) == (name, f"({signature}")), None)
        return code_of(self._vm, method) if method else []

    def _reached(self, start: int, passes: Callable[[int], bool]) -> set[int]:
        """Return the places after one, by way of those that pass, and without an exception."""
        reached, pending = set[int](), [start]
        while pending:
            new = [bci for bci in self._following[pending.pop()] if bci not in reached and passes(bci)]
            reached.update(new)
            pending += new
        return reached


def loops_around(vm: Vm, frame: Frame) -> Iterator[CodeLoop]:
    """Yield the loops that a frame is in, the innermost first."""
    code = code_of(vm, frame.method) if frame.bci is not None else []
    for start, end in loop_spans(code, frame.bci or 0):
        body = [each for each in code if start <= each.bci <= end]
        if len(body) <= MAX_BODY:
            yield CodeLoop(vm, frame, body)


def _following(bytecode: Bytecode, after: Bytecode | None) -> list[int]:
    goes_on = not (ENDS.fullmatch(bytecode.name) or bytecode.name.startswith("goto") or "switch" in bytecode.name)
    return [*jump_targets(bytecode), *([after.bci] if after and goes_on else [])]


def _local(bytecode: Bytecode) -> tuple[str, int] | None:
    """Return "load", "store" or "iinc", and the local's slot."""
    if match := LOCAL.fullmatch(bytecode.name):
        return match[1] or match[3], int(match[2] or bytecode.operands[0])
    return None

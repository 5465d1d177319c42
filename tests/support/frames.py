"""What the frames of Busy.java and Locals.java must be, on any CPU."""

from itertools import pairwise

from ddrshell.javalib.strings import string_text
from ddrshell.model.objects import JavaObject

BUSY_OPTIONS = [
    "-XX:CompileCommand=quiet",
    "-XX:CompileCommand=exclude,Busy::interpreted",
    "-XX:-OmitStackTraceInFastThrow",
]
# What `work` calls in each kind of thread.
KINDS = ["fib", "dispatch", "intrinsics", "collections", "throwing", "locking", "indirect", "interpreted"]
KINDS += ["trapping", "natives"]
CALLERS = {
    "work": {"run"},
    "fib": {"work", "fib", "locking", "indirect", "interpreted"},
    "fail": {"throwing", "fail"},
    "locking": {"work", "locking"},
    "compiled": {"interpreted"},
    "interpreted": {"work", "compiled"},
}
LOCALS_OPTIONS = ["-Xbatch", "-XX:CompileCommand=quiet"]
LOCALS_OPTIONS += [f"-XX:CompileCommand=dontinline,Locals::{method}" for method in ("outer", "held", "use", "stop")]
NUMBERS = {
    "negative": -7,
    "wide": 7_000_000_000_000,
    "half": 3.5,
    "quarter": 1.75,
    "flag": True,
    "letter": "h",
    "small": -7,
    "medium": -7000,
    "constant": -42,
    "wideConstant": -5_000_000_000,
    "realConstant": 0.1,
}


def check_busy_threads(vm, count):
    busy = [thread for thread in vm.threads.platform() if thread.name.startswith("busy-")]
    assert len(busy) == count
    for thread in busy:
        methods = [frame.method for frame in vm.threads.frames(thread)]
        own = [method.name for method in methods if method.owner.name == "Busy"]
        assert methods[-1].full_name == "Busy.run"
        assert own[-3:-2] in ([], [KINDS[int(thread.name.removeprefix("busy-")) % len(KINDS)]]), own
        assert all(caller in CALLERS.get(callee, {caller}) for callee, caller in pairwise(own)), own
        referred = {reference.object for reference in vm.threads.stack_references(thread)}
        assert thread.object in referred or vm.threads.frames(thread)[-1].approximate
    assert vm.problems.drain() == []


def thread_named(vm, name):
    return next(thread for thread in vm.threads.platform() if thread.name == name)


def how(held):
    return string_text(held.reference("how"))


def check_locals(vm, thread, replaces_objects=True):
    frames = {frame.method.name: frame for frame in vm.threads.frames(thread_named(vm, thread))}
    inner, outer = ({slot.name: slot for slot in vm.threads.slots(frames[method])} for method in ("inner", "outer"))
    kinds = frames["inner"].kind, frames["outer"].kind
    assert kinds == (("inlined", "compiled") if thread != "cold" else ("interpreted", "interpreted"))
    if thread != "cold":
        activation, callee = frames["outer"].activation, frames["stop"].activation
        caller = callee.interpreted.caller if callee.interpreted else vm.unwinder.caller_of(callee.code, callee.cursor)
        returns_to = caller.pc
        assert (returns_to in activation.code.deopt_handlers) == (thread == "deoptimised")
    assert inner["nine"].value == 9
    assert {local: outer[local].value for local in NUMBERS} == NUMBERS
    assert [how(outer[local].value) for local in ("argument", "local")] == ["argument", "local"]
    assert string_text(outer["text"].value) == "a constant"
    assert (outer["nothing"].word, outer["nothing"].value) == (0, None)
    if thread != "cold" and replaces_objects:
        assert (outer["point.x"].value, outer["point.y"].value) == (8, -NUMBERS["wide"])
        assert outer["a"].word is None
    else:
        assert outer["point"].value.field("x") == 8
    assert [how(JavaObject(vm.objects, lock.object)) for lock in frames["outer"].locks] == ["monitor"]
    assert vm.problems.drain() == []

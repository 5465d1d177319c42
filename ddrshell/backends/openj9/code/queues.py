"""The JIT's queues of methods to compile. The DDR blob lacks the compiler's types, so they are found by landmarks.

The check: every request points to its own details and has the name of a queue slot's monitor, and a queue that
keeps its size has that many.

Source: compiler/control/CompilationRuntime.hpp and MethodToBeCompiled.hpp, and OMR's OptimizationPlan.hpp and
CompilationTypes.hpp, OpenJ9 0.46 to 0.60.
"""

from collections.abc import Iterator

from ddrshell.backends.openj9.classes.service import OpenJ9Classes
from ddrshell.layout.types import Struct
from ddrshell.model.code import Request
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, chain
from ddrshell.target.memory import WORD, Memory

LEVELS = ("no-opt", "cold", "warm", "hot", "very-hot", "scorching")  # TR_Hotness
# In TR::CompilationInfo, in words. The main queue lies before the pointer to the J9JITConfig.
SEARCHED_WORDS = 400
QUEUE_BEFORE_CONFIG = 3
# It embeds these queues. Each starts with a pointer back to it, then the first and the last request, and the size.
SIDE_QUEUES = ("low-priority", "profiling")
# In TR_MethodToBeCompiled, in words. The details are embedded after the link, and followed by a pointer to them.
METHOD = 3
SEARCHED_FOR_DETAILS = 12
# From that pointer on.
OLD_CODE = 1
MONITOR_NAME = 4
PLAN = 8
PRIORITY = 12
SLOT_MONITOR = b"JIT-QueueSlotMonitor"


def queued_requests(config: Struct, classes: OpenJ9Classes, problems: Problems) -> Iterator[Request]:
    """Yield the requests of each queue of a J9JITConfig, the next to be compiled first."""
    memory, runtime = config.types.memory, config["compilationRuntime"]
    words = memory.words(runtime, SEARCHED_WORDS)
    sides = [position for position, word in enumerate(words[:-3]) if word == runtime][: len(SIDE_QUEUES)]
    if config.address not in words[QUEUE_BEFORE_CONFIG:] or len(sides) < len(SIDE_QUEUES):
        raise Damaged(f"the compiler's state at {runtime:#x} has no layout that is known", runtime)
    queues: dict[str, tuple[int, int | None]] = {
        "main": (words[words.index(config.address, QUEUE_BEFORE_CONFIG) - QUEUE_BEFORE_CONFIG], None)
    }
    for name, position in zip(SIDE_QUEUES, sides, strict=True):
        queues[name] = words[position + 1], memory.i32(runtime + WORD * (position + 3))
    for name, (first, size) in queues.items():
        with problems.guard(f"the compiler's {name} queue"):
            count = 0
            for address in chain(first, memory.u64):
                details, count = _details_pointer(memory, address), count + 1
                with problems.guard(f"the request at {address:#x}"):
                    yield _request(classes, name, address, details)
            if size not in (None, count):
                raise Damaged(f"it counts {size:,} requests, but has {count:,}", runtime)


def _details_pointer(memory: Memory, request: int) -> int:
    """Return the address of a request's pointer to its details."""
    for position, word in enumerate(memory.words(request, SEARCHED_FOR_DETAILS)):
        pointer = request + WORD * position
        if word == request + WORD and memory.read(pointer + WORD * MONITOR_NAME, len(SLOT_MONITOR)) == SLOT_MONITOR:
            return pointer
    raise Damaged(f"no request is at {request:#x}", request)


def _request(classes: OpenJ9Classes, queue: str, address: int, details: int) -> Request:
    memory = classes.memory
    plan = memory.u64(details + WORD * PLAN)
    level = memory.u8(plan + WORD) if plan else len(LEVELS)
    return Request(
        address,
        queue,
        classes.method_at(memory.u64(address + WORD * METHOD)),
        f"level {LEVELS[level]}" if level < len(LEVELS) else None,
        is_recompilation=bool(memory.u64(details + WORD * OLD_CODE)),
        priority=memory.u16(details + WORD * PRIORITY),
    )

"""The compilers' queues of tasks. vmStructs describes a task but no queue, so those are found by their names.

The check: each task points back to the one before it, and the last is the one that the queue names.

Source: CompileQueue in compiler/compileBroker.hpp, JDK 8 to 27.
"""

import re
from collections.abc import Iterator

from ddrshell.backends.hotspot.classes.service import HotSpotClasses
from ddrshell.backends.hotspot.libjvm import Libjvm, text_or_none
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.layout.types import Struct
from ddrshell.model.code import Request
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems
from ddrshell.target.memory import WORD

QUEUE_NAME = re.compile(r"(C1|C2|JVMCI) (compile queue|CompileQueue)")
LAST_WITH_LOCK = 8  # Up to this release a lock lies between the name and the first task.


def task_level(task: Struct) -> str:
    tier, bci = task["_comp_level"], task["_osr_bci"]
    return f"tier {tier}" if bci < 0 else f"tier {tier}, for a running loop at bci {bci}"


def compile_queues(libjvm: Libjvm) -> dict[str, int]:
    """Return each queue's address by its compiler's name. A queue starts with a pointer to its own name."""

    def search() -> dict[str, int]:
        memory = libjvm.memory
        named = (at for at in libjvm.outside_pointers(4 * WORD) if memory.u64(at) in libjvm)
        matches = ((QUEUE_NAME.fullmatch(text_or_none(memory, at) or ""), at) for at in named)
        return {match[1]: at for match, at in matches if match}

    return libjvm.searched("compile_queues", search)


def queued_requests(
    types: VmStructs, classes: HotSpotClasses, problems: Problems, compiler: str, queue: int
) -> Iterator[Request]:
    """Yield a queue's tasks, the oldest first. The compiler takes the hottest, wherever it stands."""
    first, last = types.memory.words(queue + WORD * (1 + (types.release <= LAST_WITH_LOCK)), 2)
    previous = 0
    for task in types.view("CompileTask", first).linked("_next"):
        if task["_prev"] != previous:
            raise Damaged(f"the task at {task.address:#x} does not point back to {previous:#x}", task.address)
        previous = task.address
        with problems.guard(f"the task at {task.address:#x}"):
            has_code = bool(task.follow("_method")["_code"])
            yield Request(task.address, compiler, classes.method_at(task["_method"]), task_level(task), has_code)
    if previous != last:
        raise Damaged(f"it ends at {previous:#x}, and not at its last task, {last:#x}", queue)

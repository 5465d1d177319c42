"""A local variable of a frame, by name."""

from ddrshell.analysis.expressions.lookup import find_thread
from ddrshell.model.objects import JavaValue
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import ShellError, suggestion


def local_value(vm: Vm, thread_name: str, depth: int | None, name: str) -> JavaValue:
    """Return a local of the frame at a depth, or of the innermost that has it. One with no name is as `local3`."""
    thread = find_thread(vm, thread_name)
    frames, known = vm.threads.frames(thread), set[str]()
    if depth is not None and not 0 <= depth < len(frames):
        raise ShellError(f'"{thread.name}" has no frame {depth}: it has {len(frames):,}')
    searched = frames if depth is None else [frames[depth]]
    for frame in searched:
        for slot in (slot for slot in vm.threads.slots(frame) if slot.role in ("local", "object")):
            known.add(slot.name or f"{slot.role}{slot.number}")
            if name in (slot.name, f"{slot.role}{slot.number}"):
                if slot.word is None or slot.signature is None:
                    why = "was optimised away" if slot.word is None else f"holds {slot.word:#x}, of unknown type"
                    raise ShellError(f"{name} in {frame.method.full_name} {why}")
                return slot.value
    where = f'no frame of "{thread.name}" has a' if depth is None else f"{frames[depth].method.full_name} has no"
    raise ShellError(f"{where} local variable '{name}'{suggestion(name, known) or '; !stackslots lists them'}")

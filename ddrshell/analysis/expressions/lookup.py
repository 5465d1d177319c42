"""Finds the class, the thread or the local variable that a user named."""

from collections.abc import Sequence

from ddrshell.analysis.expressions.syntax import read_number
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaValue
from ddrshell.model.threads import JavaThread, RunningThreads
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import ShellError, suggestion
from ddrshell.plumbing.packages import is_short_for
from ddrshell.plumbing.text import quoted

MAX_CHOICES = 8


def classes_named(vm: Vm, name: str) -> list[JavaClass]:
    """Return the classes with a name. Slashes stand for dots, except the one in a hidden class's name."""
    package, slash, last = name.rpartition("/")
    spellings = dict.fromkeys([name.replace("/", "."), package.replace("/", ".") + slash + last])
    return next(filter(None, map(vm.classes.named, spellings)), [])


def classes_by_simple_name(vm: Vm, name: str) -> list[JavaClass]:
    """Return the classes with this name in any package. As in Java source, java.lang comes first."""
    return vm.classes.named(f"java.lang.{name}") or [
        each for full, classes in vm.classes.by_name().items() if full.endswith(f".{name}") for each in classes
    ]


def classes_by_short_name(vm: Vm, name: str) -> list[JavaClass]:
    """Return the classes that a terminal may show so, such as `j.u.HashMap`."""
    if name[1:2] != ".":
        return []
    return [each for full, classes in vm.classes.by_name().items() if is_short_for(name, full) for each in classes]


def one_class(name: str, candidates: Sequence[JavaClass], chosen: int | None) -> JavaClass:
    """Return the only candidate, or the one whose own or whose loader's address was `chosen` after an `@`."""
    fitting = [each for each in candidates if chosen is None or chosen in (each.address, each.loader)]
    if len(fitting) == 1:
        return fitting[0]
    choices = _first_choices([f"{each.name}@{each.address:#x} (loader {each.loader:#x})" for each in candidates])
    if fitting:
        raise ShellError(f"{len(fitting)} classes are named {name}; pick one: {choices}")
    raise ShellError(f"no class {name} is at, or has its loader at, {chosen:#x}; there is {choices}")


def no_such_class(vm: Vm, parts: Sequence[str]) -> ShellError:
    known = [name for name in vm.classes.by_name() if not name.endswith("]")]
    # By convention the class ends at the first part that starts with a capital.
    length = next((count for count, part in enumerate(parts, 1) if part.rpartition("/")[2][:1].isupper()), len(parts))
    name = ".".join(parts[:length])
    within = f" (in {'.'.join(parts)})" if length < len(parts) else ""
    return ShellError(f"no loaded class is named {name}{within}{vm.problems.among('classes')}{suggestion(name, known)}")


def find_thread(vm: Vm, word: str) -> JavaThread:
    """Return the thread with a name, a unique part of one, a Java or kernel id, or an address.

    That is the address of the thread, of its object, or of a virtual thread's continuation.
    """
    number = read_number(word.removeprefix("#"))
    # Virtual threads are costly to list, and only platform threads can have an address or a kernel id.
    for listing in (vm.threads.platform, vm.threads.all):
        threads = listing()
        matches = [thread for thread in threads if thread.name == word]
        if not matches and number:
            matches = [thread for thread in threads if number in (thread.java_id, thread.handle, thread.object)]
            matches = matches or [thread for thread in threads if number == thread.native_id]
        if matches:
            break
    matches = matches or [thread for thread in threads if thread.name.lower() == word.lower()]
    if not matches and number:
        matches = [thread for thread in threads if thread.virtual and _has_continuation(vm, thread, number)]
    if not matches and number is None:
        matches = [thread for thread in threads if word.lower() in thread.name.lower()]
        if len(matches) > 1:
            names = _first_choices([quoted(thread.name) for thread in matches])
            raise ShellError(f"{len(matches):,} threads have '{word}' in their names; pick one: {names}")
    if len(matches) > 1:
        choices = _first_choices([hex(thread.address) if thread.address else str(thread.handle) for thread in matches])
        by = "address" if matches[0].address else "id"
        raise ShellError(f"{len(matches)} threads are named '{word}'; pick one by {by}: {choices}")
    if not matches:
        hint = suggestion(word, [thread.name for thread in threads])
        raise ShellError(f"no thread has the name, id or address '{word}'{vm.problems.among('threads')}{hint}")
    return matches[0]


def running_threads(vm: Vm, word: str) -> RunningThreads:
    """Return the thread that a word names, after its virtual thread if the word is the address of a carrier.

    A J9VMThread or a JavaThread runs both, and crash logs and javacores give its address for either.
    """
    thread = find_thread(vm, word)
    if not thread.virtual and thread.address and read_number(word) == thread.address:
        with vm.problems.guard(f"the virtual thread on {thread.name}"):
            if mounted := vm.threads.mounted_on(thread):
                return RunningThreads([mounted, thread])
    return RunningThreads([thread])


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


def _has_continuation(vm: Vm, thread: JavaThread, address: int) -> bool:
    with vm.problems.guard(f"the continuation of {thread.name}"):
        return address in vm.threads.continuation_addresses(thread)
    return False


def _first_choices(choices: Sequence[str]) -> str:
    more = len(choices) - MAX_CHOICES
    return ", ".join(choices[:MAX_CHOICES]) + (f" and {more} more" if more > 0 else "")

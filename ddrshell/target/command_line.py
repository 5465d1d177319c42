"""The process's own command line, from the vectors that the kernel puts at the top of its first stack.

From low to high they are: argc, argv, a null, the environment, a null, the auxiliary vector, and the strings
(System V ABI, "Initial Process Stack").
"""

from contextlib import suppress

from ddrshell.plumbing.errors import Damaged
from ddrshell.target.elf_format import ARGUMENTS_SIZE
from ddrshell.target.memory import WORD
from ddrshell.target.process import Target

MAX_VECTORS = 1 << 21  # bytes
MAX_ARGUMENT = 1 << 17  # The kernel's MAX_ARG_STRLEN.


def command_line(target: Target) -> str | None:
    """Return the command line. If the stack is lost, return the start of it that the core's notes hold."""
    with suppress(Damaged):
        if arguments := _arguments(target):
            return " ".join(arguments)
    noted = target.start_of_arguments
    is_cut = len(noted.encode(errors="surrogateescape")) >= ARGUMENTS_SIZE - 2
    return f"{noted}..." if is_cut else noted or None


def _arguments(target: Target) -> list[str]:
    auxiliary, memory = target.auxiliary, target.memory
    strings = range(auxiliary.get("RANDOM", 0), auxiliary.get("EXECFN", 0))
    if not strings:
        return []
    top = bottom = strings.start & -WORD
    for extent in reversed(list(memory.held(max(top - MAX_VECTORS, 0), top))):
        if extent.end == bottom:  # A writer may cut the stack into several segments.
            bottom = extent.start
    words = memory.words(bottom, (top - bottom) // WORD)
    run = 0  # of pointers to strings, just above the word at hand
    for position in reversed(range(len(words))):
        if words[position] in strings:
            run += 1
            continue
        end = position + run + 1
        if run and words[position] == run and words[end : end + 1] == (0,):
            return [memory.c_string(pointer, MAX_ARGUMENT) for pointer in words[position + 1 : end]]
        run = 0
    return []

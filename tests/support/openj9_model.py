"""OpenJ9 VMs for tests of the model, and what jdmpview and the VM itself said of them."""

import copy
import mmap
import re
from functools import cache

from ddrshell.backends.openj9.code.jit_metadata import CodeIndex
from ddrshell.backends.openj9.vm import find_vm
from ddrshell.plumbing.problems import Problems
from ddrshell.target.elf_core.core import Core
from support.cores import OPENJ9, core_of, openj9

DETAILED = [name for name in OPENJ9 if name != "8-big"]  # Of that one, jdmpview was asked only for totals.


@cache
def vm_of(name):
    return find_vm(Core(core_of(f"j9-{name}")), Problems())


def writable_core(name):
    return private_copy(Core(core_of(f"j9-{name}")))


def private_copy(core):
    """Writes go to private pages, never to the file."""
    with core.plain_path.open("rb") as file:
        image = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    core.memory.extents[:] = [extent._replace(buffer=image) for extent in core.memory.extents]
    return core


def writable_vm(name):
    return find_vm(writable_core(name), Problems())


def fresh_threads(vm):
    """Return a service that reads the threads, their stacks and the compiled code anew."""
    again = copy.copy(vm)
    for service in ("threads", "_stack_layout"):
        vars(again).pop(service, None)
    again._code_index = CodeIndex(vm.java_vm)
    return again.threads


def poke(memory, address, value, size=8):
    data = value if isinstance(value, bytes) else value.to_bytes(size, "little")
    start, _, buffer, offset = memory.extent_at(address)
    buffer[offset + address - start : offset + address - start + len(data)] = data


def static(vm, class_name, field):
    (owner,) = vm.classes.named(class_name)
    return vm.objects.static(owner, field)


def jdmpview(name, command):
    """The answer to the first command that starts like this."""
    answers = re.split(r"^> ", (openj9(name) / "jdmpview.txt").read_text(), flags=re.MULTILINE)
    return next(answer for answer in answers if answer.startswith(command))


def javacore(name):
    return (openj9(name) / "javacore.txt").read_text()


def class_counts(name):
    """The rows of jdmpview's `info class`: name, instances, bytes."""
    rows = re.findall(r"^ +(\d+) +(\d+)  (\S+)$", jdmpview(name, "info class"), re.MULTILINE)
    return [(internal, int(count), int(size)) for count, size, internal in rows]

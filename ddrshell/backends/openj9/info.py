"""What the VM says of itself: its version, its arguments and its system properties."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import TYPE_CHECKING

from ddrshell.backends.openj9.pools import pool_elements
from ddrshell.backends.openj9.structures import Lazy, ras_of
from ddrshell.backends.openj9_terms import split_argument
from ddrshell.layout.types import Struct
from ddrshell.model.vm import Flag, VmInfo
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.problems import Problems, bounded
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.openj9.objects import OpenJ9Objects

MAX_ARGUMENTS = 1 << 16
MAX_TEXT = 1 << 22  # A class path can be very long.
COMMAND_LINE_VARIABLES = ("OPENJ9_JAVA_COMMAND_LINE", "IBM_JAVA_COMMAND_LINE")
# The releases that have been checked on real cores, as docs/support.md lists them.
CHECKED_JAVA = (8, 11, 17, 21, 25)
CHECKED_OPENJ9 = ("0.46", "0.51", "0.59", "0.60")


def vm_info(java_vm: Struct, problems: Problems, objects: Lazy["OpenJ9Objects"]) -> VmInfo:

    properties, ras, attempt = startup_properties(java_vm, problems), ras_of(java_vm), problems.attempt
    details = {
        "service level": attempt("the service level", lambda: ras.text("serviceLevel")),
        "references": attempt("the size of references", lambda: _describe_references(objects())),
        "large arrays": attempt("the layout of arrays", lambda: _describe_large_arrays(objects())),
        "JIT": attempt("the JIT", lambda: "loaded" if java_vm["jitConfig"] else "not loaded"),
        "shared class cache": attempt("the cache", lambda: "in use" if java_vm["sharedClassConfig"] else "none"),
    }
    return VmInfo(
        properties.get("java.vm.name"),
        properties.get("java.vm.version"),
        attempt("the Java version", lambda: _java_version(ras) or properties.get("java.specification.version")),
        attempt("the GC policy", lambda: _policy(java_vm)),
        attempt("the VM's options", lambda: " ".join(text for text, _ in _arguments(java_vm, problems)) or None),
        {name: text for name, text in details.items() if text},
    )


def startup_properties(java_vm: Struct, problems: Problems) -> dict[str, str | None]:
    properties, text = {}, java_vm.types.memory.c_string
    with problems.guard("the VM's system properties"):
        for entry in pool_elements(java_vm.follow("systemProperties"), "J9VMSystemProperty"):
            with problems.guard(f"the system property at {entry.address:#x}"):
                name, value = text(entry["name"], MAX_TEXT), entry["value"]
                properties[name] = text(value, MAX_TEXT) if value else None
    return properties


def unchecked_release(java_vm: Struct, problems: Problems) -> str | None:
    """Return the name of the release if it has not been checked. Damage is left for !coreinfo to report."""
    with problems.held_back(), suppress(ShellError):
        java = re.match(r"JRE (?:1\.)?(\d{1,3})", ras_of(java_vm).text("serviceLevel") or "")
        if java and int(java[1]) not in CHECKED_JAVA:
            return f"OpenJ9 for Java {java[1]}"
        version = startup_properties(java_vm, problems).get("java.vm.version")
        if version is None:
            return None
        release = re.search(r"openj9-(\d+\.\d+)", version)
        if release is None:
            return "this build of OpenJ9, which names no release,"
        return None if release[1] in CHECKED_OPENJ9 else f"OpenJ9 {release[1]}"
    return None


def flags(java_vm: Struct, problems: Problems) -> Iterator[Flag]:
    """Yield the arguments that the VM started with, in order: a later one overrides an earlier one."""
    typed = ""
    with problems.guard("the environment"):
        typed = f" {_command_line(ras_of(java_vm))} "
    with problems.guard("the VM's arguments"):
        for argument, variable in _arguments(java_vm, problems):
            # The VM does not record whether the others came from the launcher, an options file or its own defaults.
            origin = variable or ("command line" if f" {argument} " in typed else "launcher or options file")
            yield Flag(*split_argument(argument), origin)


def _arguments(java_vm: Struct, problems: Problems) -> Iterator[tuple[str, str | None]]:
    """Yield each argument of the VM, with the environment variable that it came from, if any."""
    arguments = java_vm.follow("vmArgsArray")
    given = arguments.follow("actualVMArgs")
    length = bounded(given["nOptions"], MAX_ARGUMENTS, "the number of arguments", given.address)
    options = given.follow("options", as_type="JavaVMOption").array(length)
    notes = arguments.follow("j9Options", as_type="J9CmdLineOption").array(length)
    for number, (option, note) in enumerate(zip(options, notes, strict=True), 1):
        with problems.guard(f"argument {number} of the VM"):
            yield java_vm.types.memory.c_string(option["optionString"], MAX_TEXT), note.text("fromEnvVar")


def _command_line(ras: Struct) -> str:
    """Return the command line that the launcher left in the environment. J9RAS points to libc's `environ`."""
    memory, environ = ras.types.memory, ras["environment"]
    if table := environ and memory.u64(environ):
        for entry in takewhile(bool, map(memory.u64, range(table, table + WORD * MAX_ARGUMENTS, WORD))):
            name, _, value = memory.c_string(entry, MAX_TEXT).partition("=")
            if name in COMMAND_LINE_VARIABLES:
                return value
    return ""


def _java_version(ras: Struct) -> str | None:
    """Return the build in the service level, which reads like `JRE 17 Linux amd64-64 (build 17.0.18+8)`."""
    build = re.search(r"\(build ([^\s)]+)", ras.text("serviceLevel") or "")
    return build[1] if build else None


def _policy(java_vm: Struct) -> str:
    policy = java_vm.follow("omrVM")["gcPolicy"]
    name = java_vm.types.enumerators("J9Consts", "J9_GC_POLICY_").get(policy)
    return name.lower() if name else f"GC policy {policy}"


def _describe_references(objects: "OpenJ9Objects") -> str:
    return f"compressed, shift {objects.shift}" if objects.compressed else "full"


def _describe_large_arrays(objects: "OpenJ9Objects") -> str:
    if objects.arrays.off_heap:
        return "off the heap"
    return f"in leaves of {objects.arrays.leaf_size:,} bytes" if objects.arrays.has_leaves else "contiguous"

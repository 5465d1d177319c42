"""What the VM says of itself: its version, its arguments and its system properties."""

import re
from collections.abc import Callable, Iterator
from itertools import count, islice, takewhile
from typing import TYPE_CHECKING

from ddrshell.backends.openj9.pools import pool_elements
from ddrshell.model.vm import Flag, VmInfo
from ddrshell.plumbing.problems import bounded

if TYPE_CHECKING:
    from ddrshell.backends.openj9.vm import OpenJ9

MAX_ARGUMENTS = 1 << 16
MAX_TEXT = 1 << 22  # A class path can be very long.
COMMAND_LINE_VARIABLES = ("OPENJ9_JAVA_COMMAND_LINE", "IBM_JAVA_COMMAND_LINE")
POLICY_PREFIX = "J9_GC_POLICY_"
SWITCH = re.compile(r"-XX:([+-])([^:=]+)")
SIZE = re.compile(r"(-X[a-z]+)(\d+[kmgtKMGT]?)")
SETTING = re.compile(r"(-D[^=]*|-XX:[^=:]*|[^=:]*)(?:[=:](.*))?", re.DOTALL)


def vm_info(vm: "OpenJ9") -> VmInfo:
    def part(what: str, read: Callable[["OpenJ9"], str | None]) -> str | None:
        with vm.problems.guard(what):
            return read(vm)
        return None

    properties = startup_properties(vm)
    details = {
        "service level": part("the service level", lambda vm: vm.ras.text("serviceLevel")),
        "references": part("the size of references", _references),
        "large arrays": part("the layout of arrays", _large_arrays),
        "JIT": part("the JIT", lambda vm: "loaded" if vm.java_vm["jitConfig"] else "not loaded"),
        "shared class cache": part("the cache", lambda vm: "in use" if vm.java_vm["sharedClassConfig"] else "none"),
    }
    return VmInfo(
        properties.get("java.vm.name"),
        properties.get("java.vm.version"),
        part("the Java version", lambda vm: _java_version(vm) or properties.get("java.specification.version")),
        part("the GC policy", _policy),
        part("the VM's options", _options),
        {name: text for name, text in details.items() if text},
    )


def startup_properties(vm: "OpenJ9") -> dict[str, str | None]:
    properties = {}
    with vm.problems.guard("the VM's system properties"):
        for address in pool_elements(vm.java_vm.follow("systemProperties")):
            with vm.problems.guard(f"the system property at {address:#x}"):
                entry = vm.types.view("J9VMSystemProperty", address)
                name, value = _text(vm, entry["name"]), entry["value"]
                properties[name] = _text(vm, value) if value else None
    return properties


def flags(vm: "OpenJ9") -> list[Flag]:
    """The arguments that the VM started with, in order: a later one overrides an earlier one."""
    found = []
    with vm.problems.guard("the VM's arguments"):
        typed = f" {_command_line_variable(vm) or ''} "
        for argument, variable in _arguments(vm):
            # The VM does not record whether the others came from the launcher, an options file or its own defaults.
            origin = variable or ("command line" if f" {argument} " in typed else "launcher or options file")
            found.append(Flag(*split_argument(argument), origin))
    return found


def split_argument(argument: str) -> tuple[str, bool | str | None]:
    """`-XX:+Name` is ("-XX:Name", True), `-Xmx64m` is ("-Xmx", "64m") and `-Xint` is ("-Xint", None)."""
    if switch := SWITCH.fullmatch(argument):
        return f"-XX:{switch[2]}", switch[1] == "+"
    setting = SIZE.fullmatch(argument) or SETTING.fullmatch(argument)
    return (setting[1], setting[2]) if setting else (argument, None)


def _text(vm: "OpenJ9", address: int) -> str:
    return vm.memory.c_string(address, MAX_TEXT)


def _arguments(vm: "OpenJ9") -> Iterator[tuple[str, str | None]]:
    """Each with the environment variable that it came from, if any."""
    types, arguments = vm.types, vm.java_vm.follow("vmArgsArray")
    given = arguments.follow("actualVMArgs")
    for index in range(bounded(given["nOptions"], MAX_ARGUMENTS, "the number of arguments", given.address)):
        with vm.problems.guard(f"argument {index + 1} of the VM"):
            option = types.view("JavaVMOption", given["options"] + index * types.size("JavaVMOption"))
            notes = types.view("J9CmdLineOption", arguments["j9Options"] + index * types.size("J9CmdLineOption"))
            yield _text(vm, option["optionString"]), notes.text("fromEnvVar")


def _command_line_variable(vm: "OpenJ9") -> str | None:
    """The launcher leaves the whole command line in the environment. J9RAS points to libc's `environ`."""
    with vm.problems.guard("the environment"):
        environ = vm.ras["environment"]
        table = vm.memory.u64(environ) if environ else 0
        entries = takewhile(bool, map(vm.memory.u64, islice(count(table, 8), MAX_ARGUMENTS if table else 0)))
        for entry in entries:
            name, _, value = _text(vm, entry).partition("=")
            if name in COMMAND_LINE_VARIABLES:
                return value
    return None


def _options(vm: "OpenJ9") -> str | None:
    return " ".join(argument for argument, _ in _arguments(vm)) or None


def _java_version(vm: "OpenJ9") -> str | None:
    """The service level reads like `JRE 17 Linux amd64-64 (build 17.0.18+8)`."""
    build = re.search(r"\(build ([^\s)]+)", vm.ras.text("serviceLevel") or "")
    return build[1] if build else None


def _policy(vm: "OpenJ9") -> str:
    policy = vm.omr_vm["gcPolicy"]
    for name, value in vm.types.constants("J9Consts").items():
        if name.startswith(POLICY_PREFIX) and value == policy:
            return name.removeprefix(POLICY_PREFIX).lower()
    return f"GC policy {policy}"


def _references(vm: "OpenJ9") -> str:
    return f"compressed, shift {vm.objects.shift}" if vm.objects.compressed else "full"


def _large_arrays(vm: "OpenJ9") -> str:
    arrays = vm.objects.arrays
    if arrays.off_heap:
        return "off the heap"
    return f"in leaves of {arrays.leaf_size:,} bytes" if arrays.has_leaves else "contiguous"

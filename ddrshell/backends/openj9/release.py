"""Which releases of Java and of OpenJ9 have been checked on real cores."""

import re
from contextlib import suppress

from ddrshell.backends.openj9.info import startup_properties
from ddrshell.backends.openj9.structures import ras_of
from ddrshell.layout.types import Struct
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.problems import Problems

# Both as docs/support.md lists them.
CHECKED_JAVA = (8, 11, 17, 21, 25)
CHECKED_OPENJ9 = ("0.46", "0.51", "0.59", "0.60")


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

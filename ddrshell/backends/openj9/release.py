"""Which releases of Java and of OpenJ9 have been checked on real cores."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING

from ddrshell.backends.openj9.info import startup_properties
from ddrshell.plumbing.errors import ShellError

if TYPE_CHECKING:
    from ddrshell.backends.openj9.vm import OpenJ9

# Both as docs/support.md lists them.
CHECKED_JAVA = (8, 11, 17, 21, 25)
CHECKED_OPENJ9 = ("0.46", "0.51", "0.59", "0.60")


def unchecked_release(vm: "OpenJ9") -> str | None:
    """Return the name of the release if it has not been checked. Damage is left for !coreinfo to report."""
    with vm.problems.held_back(), suppress(ShellError):
        java = re.match(r"JRE (?:1\.)?(\d{1,3})", vm.ras.text("serviceLevel") or "")
        if java and int(java[1]) not in CHECKED_JAVA:
            return f"OpenJ9 for Java {java[1]}"
        version = startup_properties(vm).get("java.vm.version")
        if version is None:
            return None
        release = re.search(r"openj9-(\d+\.\d+)", version)
        if release is None:
            return "this build of OpenJ9, which names no release,"
        return None if release[1] in CHECKED_OPENJ9 else f"OpenJ9 {release[1]}"
    return None

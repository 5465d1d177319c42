"""Names the build of a HotSpot whose libjvm is not at hand, so that the user can fetch it."""

import re
from itertools import islice

from ddrshell.target.modules import Module
from ddrshell.target.process import Target

# The VM copies a system property's key to the C heap and then its value (runtime/arguments.cpp, JDK 8 to 25).
PROPERTIES = {
    b"java.vm.vendor\0": re.compile(rb"\0([A-Z][\w .,()-]{2,40})\0"),
    b"java.vm.version\0": re.compile(rb"\0(\d+[.+-][\w.+-]{1,40})\0"),
}
NEARBY, MAX_PLACES = 80, 20
JDK_8 = re.compile(r"25\.(\d+)-(b\d+)")  # HotSpot 25.392-b08 is in JDK 8u392-b08.


def build_of(target: Target, libjvm: Module) -> str | None:
    vendor, version = (_property(target, key, pattern) for key, pattern in PROPERTIES.items())
    if version and (update := JDK_8.fullmatch(version)):
        version = f"1.8.0_{update[1]}-{update[2]}"
    identity = libjvm.build_id and f"with build id {libjvm.build_id}"
    return " ".join(filter(None, [version, vendor and f"from {vendor}", identity])) or None


def _property(target: Target, key: bytes, pattern: re.Pattern[bytes]) -> str | None:
    for address in islice(target.memory.find(key), MAX_PLACES):
        if not target.modules.at(address) and (match := pattern.search(target.memory.own_bytes(address, NEARBY))):
            return match[1].decode()
    return None

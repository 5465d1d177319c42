"""Names the build of a HotSpot whose libjvm is not at hand, so that the user can fetch it."""

import re
from contextlib import suppress
from itertools import islice

from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD
from ddrshell.target.modules import Module
from ddrshell.target.process import Target

# A SystemProperty has the pointers to its key and its value side by side, in either order (runtime/arguments.hpp,
# JDK 8 to 25).
PROPERTIES = {
    b"java.vm.vendor\0": re.compile(rb"([A-Z][\w .,()-]{2,40})\0"),
    b"java.vm.version\0": re.compile(rb"(\d+[.+-][\w.+-]{1,40})\0"),
}
LONGEST = 48  # bytes of a value
MAX_PLACES = 20  # copies of a key, and pointers to one, that are tried
NEAR = 16 << 20  # A property and the copy of its key are allocated one after the other.
JDK_8 = re.compile(r"25\.(\d+)-(b\d+)")  # HotSpot 25.392-b08 is in JDK 8u392-b08.


def build_of(target: Target, libjvm: Module) -> str | None:
    vendor, version = (_property(target, key, pattern) for key, pattern in PROPERTIES.items())
    if version and (update := JDK_8.fullmatch(version)):
        version = f"1.8.0_{update[1]}-{update[2]}"
    identity = libjvm.build_id and f"with build id {libjvm.build_id}"
    return " ".join(filter(None, [version, vendor and f"from {vendor}", identity])) or None


def _property(target: Target, key: bytes, pattern: re.Pattern[bytes]) -> str | None:
    memory = target.memory
    copies = (address for address in islice(memory.find(key), MAX_PLACES) if not target.modules.at(address))
    for copy in copies:
        for pointer in islice(memory.find(memory.order.bytes_of(copy), max(copy - NEAR, 0), copy + NEAR), MAX_PLACES):
            for neighbour in (pointer + WORD, pointer - WORD):
                with suppress(Damaged):
                    if match := pattern.match(memory.own_bytes(memory.u64(neighbour), LONGEST)):
                        return match[1].decode()
    return None

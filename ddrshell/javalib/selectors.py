"""What a selector's keys were last ready for. Source: SelectorImpl.java and SelectionKeyImpl.java, JDK 8 to 27."""

from itertools import islice

from ddrshell.javalib.collections import items_of
from ddrshell.model.objects import JavaObject

SELECTOR = "sun.nio.ch.SelectorImpl"
MAX_KEYS = 2000
OPERATIONS = {"read": 1, "write": 4, "accept": 16}
CONNECT = 8
CONNECTED = 2  # SocketChannelImpl.state


def ready_operations(selector: JavaObject) -> set[str]:
    """Return "read", "write" and "accept" if a key wants that and had it, and "connect" if one wants it too late."""
    ready = set[str]()
    for key in islice(items_of(selector.required("keys")) or (), MAX_KEYS):
        if isinstance(key, JavaObject):
            wanted, had = key.integer("interestOps"), key.integer("readyOps")
            ready.update(name for name, bit in OPERATIONS.items() if wanted & had & bit)
            if wanted & CONNECT and key.required("channel").expect("state") == CONNECTED:
                ready.add("connect")
    return ready

"""The socket that a blocked thread reads or writes, from the objects in its frames."""

from collections.abc import Iterable
from ipaddress import IPv4Address
from typing import NamedTuple

from ddrshell.javalib.holder_fields import holder_of
from ddrshell.javalib.values import simple_value
from ddrshell.model.objects import JavaObject

SOCKET = "java.net.SocketImpl"
LINKS = ("impl", "this$0")  # from a stream to its socket


class Endpoints(NamedTuple):
    local_port: int
    host: str  # of the peer; "" if it has neither a name nor an IPv4 address
    port: int
    timeout: int | None  # for reads, in milliseconds; 0 for none, and None if it is unknown


def endpoints_among(objects: Iterable[JavaObject]) -> Endpoints | None:
    """Return the ends of the first java.net socket that is among these objects, or that one is a stream of."""
    for each in objects:
        for candidate in (each, *(each.expect(name) for name in LINKS if each.has_field(name))):
            if isinstance(candidate, JavaObject) and candidate.java_class.extends(SOCKET):
                local_port, port = candidate.field_of(SOCKET, "localport"), candidate.field_of(SOCKET, "port")
                timeout = candidate.integer("timeout") if candidate.has_field("timeout") else None
                if isinstance(local_port, int) and isinstance(port, int):
                    return Endpoints(local_port, _host(candidate.reference("address")), port, timeout)
    return None


def _host(address: JavaObject | None) -> str:
    holder = holder_of(address) if address else None
    if holder is None:
        return ""
    if name := holder.reference("hostName"):
        return str(simple_value(name))
    number = holder.integer("address")
    return str(IPv4Address(number % (1 << 32))) if number else ""

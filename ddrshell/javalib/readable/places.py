"""Files and network addresses.

Source: java/net/URI.java, URLStreamHandler.java, InetAddress.java, Inet6Address.java and InetSocketAddress.java,
JDK 8 to 25.
"""

from ddrshell.javalib.holder_fields import holder_of
from ddrshell.javalib.strings import string_text
from ddrshell.model.objects import JavaObject

MAX_PATH = 1 << 16


def _text(owner: JavaObject, name: str) -> str | None:
    string = owner.reference(name)
    return string_text(string) if string else None


def unix_path(obj: JavaObject) -> str:
    return obj.required("path").element_bytes(0, MAX_PATH).decode(errors="backslashreplace")


def uri(obj: JavaObject) -> str:
    """Return a URI's text. One that was derived from another has only its parts, until it is asked for that."""

    def part(name: str, before: str = "", after: str = "") -> str:
        text = _text(obj, name)
        return "" if text is None else f"{before}{text}{after}"

    if whole := _text(obj, "string"):
        return whole
    if obj.reference("path") is None:
        return part("scheme", after=":") + part("schemeSpecificPart") + part("fragment", "#")
    host, port = _text(obj, "host"), obj.integer("port")
    if host is None:
        authority = part("authority", "//")
    else:
        host = f"[{host}]" if ":" in host and not host.startswith("[") else host
        authority = f"//{part('userInfo', after='@')}{host}{f':{port}' * (port != -1)}"
    return part("scheme", after=":") + authority + part("path") + part("query", "?") + part("fragment", "#")


def url(obj: JavaObject) -> str:
    """Return the text that the class library's own handlers give. A handler of the program's may write another."""
    authority, query, fragment = (_text(obj, name) for name in ("authority", "query", "ref"))
    text = f"{_text(obj, 'protocol')}:{f'//{authority}' if authority else ''}{_text(obj, 'path') or ''}"
    return text + ("" if query is None else f"?{query}") + ("" if fragment is None else f"#{fragment}")


def _holder(obj: JavaObject, name: str = "holder") -> JavaObject:
    """Return the object that has an address's fields. Raise Damaged if there is none."""
    return holder_of(obj, name) or obj.required(name)


def inet_address(obj: JavaObject, brackets: bool = False) -> str:
    holder = _holder(obj)
    if not (obj.has_field("holder6") or obj.has_field("ipaddress")):
        number = ".".join(map(str, (holder.integer("address") % (1 << 32)).to_bytes(4, "big")))
    else:
        six = _holder(obj, "holder6")
        groups = six.required("ipaddress").element_bytes(0, 16).hex(":", -2).split(":")
        number = ":".join(group.lstrip("0") or "0" for group in groups)
        if interface := six.reference("scope_ifname"):
            number += f"%{_text(interface, 'name')}"
        elif six.expect("scope_id_set"):
            number += f"%{six.integer('scope_id')}"
        number = f"[{number}]" if brackets else number
    return f"{_text(holder, 'hostName') or ''}/{number}"


def socket_address(obj: JavaObject) -> str:
    """Return an InetSocketAddress's text. JDK 14 changed it, and is known by having brought java.lang.Record."""
    holder, is_recent = _holder(obj), bool(obj.object_model.classes.named("java.lang.Record"))
    address = holder.reference("addr")
    host = inet_address(address, is_recent) if address else f"{_text(holder, 'hostname')}{'/<unresolved>' * is_recent}"
    return f"{host}:{holder.integer('port')}"

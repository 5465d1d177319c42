"""The file descriptors that the class library's objects have open.

Source: java/io/FileDescriptor.java, java/net/SocketImpl.java, and the channels, selectors and directory streams in
sun/nio/ch and sun/nio/fs, JDK 8 to 27. Closing a channel or a NioSocketImpl leaves the number in its FileDescriptor.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ddrshell.javalib.readable.places import inet_address, socket_address, unix_path
from ddrshell.javalib.strings import string_text
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.target.memory import Memory

NIO_SOCKET = "sun.nio.ch.NioSocketImpl"
NIO_SOCKET_CONNECTING = 2
NIO_SOCKET_CLOSED = 5
STANDARD_STREAMS = ("standard input", "standard output", "standard error")
PEER_CLOSED = "closed by the peer"


class Descriptor(NamedTuple):
    number: int | None  # None if only native memory has it, and the dump has none
    kind: str  # "file", "directory", "socket", "pipe", "selector", "watcher" or "stream"
    owner: JavaObject
    target: str | None = None  # a file's path, or a socket's peer
    local: str | None = None  # a socket's own address
    state: str = "open"
    has_cleaner: bool = False  # It is closed when its owner is collected.
    handle: int | None = None  # the C library's DIR


Reader = Callable[[Memory | None, JavaObject], Iterator[Descriptor]]


def _field(owner: JavaObject, *names: str) -> JavaValue:
    """Return the first of these fields that the class library declares. A program's subclass may have a namesake."""
    for name in names:
        for field in owner.java_class.instance_fields:
            if field.name == name and field.declared_in.name.startswith(("java.", "sun.")):
                return owner.expect(field)
    return None


def _part(owner: JavaObject, *names: str) -> JavaObject | None:
    value = _field(owner, *names)
    return value if isinstance(value, JavaObject) else None


def _was_cleaned(owner: JavaObject, name: str) -> bool:
    """Return whether the collector has handed an object to its cleaner. The dead object may lie there long after."""
    cleanable = _part(owner, name)
    return cleanable is not None and cleanable.has_field("referent") and cleanable.expect("referent") is None


def _number(owner: JavaObject) -> int | None:
    """Return the number in an object's FileDescriptor, or None if that is closed."""
    descriptor = _part(owner, "fd", "fdObj")
    if descriptor is None or _was_cleaned(descriptor, "cleanup"):
        return None
    number = descriptor.integer("fd")
    return number if number >= 0 else None


def _is_closed(channel: JavaObject) -> bool:
    flag = _part(channel, "selectorOpen")
    return bool(_field(channel, "closed")) or _field(channel, "open") is False or bool(flag and not flag.value)


def _path(owner: JavaObject) -> str | None:
    path = _part(owner, "path")
    return string_text(path) if path else None


def _address(owner: JavaObject, name: str) -> str | None:
    address = _part(owner, name)
    if address is None:
        return None
    if address.has_field("holder") or address.has_field("addr"):
        return socket_address(address).removeprefix("/")
    return unix_path(address.required("path"))


def _stream(_: Memory | None, stream: JavaObject) -> Iterator[Descriptor]:
    if (number := _number(stream)) is None or stream.class_name.startswith("java.net."):
        return
    if path := _path(stream):
        yield Descriptor(number, "file", stream, path, has_cleaner=True)
    else:
        name = STANDARD_STREAMS[number] if number < len(STANDARD_STREAMS) else None
        yield Descriptor(number, "stream", stream, name, has_cleaner=True)


def _file_channel(_: Memory | None, channel: JavaObject) -> Iterator[Descriptor]:
    if not _is_closed(channel) and not _was_cleaned(channel, "closer") and (number := _number(channel)) is not None:
        yield Descriptor(number, "file", channel, _path(channel), has_cleaner=bool(_part(channel, "closer")))


def _child_pipe(_: Memory | None, pipe: JavaObject) -> Iterator[Descriptor]:
    stream = _part(pipe, "in", "out")
    if stream and (number := _number(stream)) is not None:
        yield Descriptor(number, "pipe", pipe, "a child process", has_cleaner=True)


def _pipe_channel(_: Memory | None, channel: JavaObject) -> Iterator[Descriptor]:
    if not _is_closed(channel) and (number := _number(channel)) is not None:
        yield Descriptor(number, "pipe", channel)


def _socket(memory: Memory | None, socket: JavaObject) -> Iterator[Descriptor]:
    if implementation := _part(socket, "impl"):
        for descriptor in _socket_impl(memory, _part(implementation, "delegate") or implementation):
            is_listening = descriptor.local and socket.java_class.extends("java.net.ServerSocket")
            yield descriptor._replace(owner=socket, state="listening" if is_listening else descriptor.state)


def _socket_impl(_: Memory | None, socket: JavaObject) -> Iterator[Descriptor]:
    stage = socket.field_of(NIO_SOCKET, "state")
    if stage == NIO_SOCKET_CLOSED or _was_cleaned(socket, "cleaner") or (number := _number(socket)) is None:
        return
    address, port, own_port = _part(socket, "address"), _field(socket, "port"), _field(socket, "localport", "localPort")
    peer = f"{inet_address(address, True).removeprefix('/')}:{port}" if address and port else None
    state = "connecting" if stage == NIO_SOCKET_CONNECTING else _state(socket, peer)
    yield Descriptor(number, "socket", socket, peer, f":{own_port}" if own_port else None, state, has_cleaner=True)


def _socket_channel(_: Memory | None, channel: JavaObject) -> Iterator[Descriptor]:
    if _is_closed(channel) or _was_cleaned(channel, "cleaner") or (number := _number(channel)) is None:
        return
    peer, local = _address(channel, "remoteAddress"), _address(channel, "localAddress")
    state = "listening" if local and "Server" in channel.class_name else _state(channel, peer)
    if channel.field_of("sun.nio.ch.SocketChannelImpl", "state") == 1:  # ST_PENDING, later ST_CONNECTIONPENDING
        state = "connecting"
    yield Descriptor(number, "socket", channel, peer, local, state, bool(_part(channel, "cleaner")))


def _state(socket: JavaObject, peer: str | None) -> str:
    """Return what Java has seen of a connection. The kernel may know of an end that nobody has read yet."""
    if _field(socket, "readEOF") or _field(socket, "connectionReset"):
        return PEER_CLOSED
    if _field(socket, "isOutputClosed", "shut_wr", "writeShutdown") or _field(socket, "isOutputOpen") is False:
        return "output shut down"
    return "connected" if peer else "unconnected"


def closed_ends(socket: JavaObject) -> Iterator[tuple[int, int]]:
    """Yield the port of a SocketImpl or a SocketChannelImpl that was closed, and its peer's."""
    if socket.java_class.extends("java.net.SocketImpl"):
        is_closed = socket.field_of(NIO_SOCKET, "state") == NIO_SOCKET_CLOSED or _number(socket) is None
        own, other = _field(socket, "localport"), _field(socket, "port")
    else:
        is_closed = _is_closed(socket)
        own, other = (port_of(_address(socket, name)) for name in ("localAddress", "remoteAddress"))
    if is_closed and isinstance(own, int) and isinstance(other, int) and own and other:
        yield own, other


def port_of(address: str | None) -> int | None:
    port = (address or "").rpartition(":")[2]
    return int(port) if port.isdecimal() else None


def _selector(_: Memory | None, selector: JavaObject) -> Iterator[Descriptor]:
    if _is_closed(selector):
        return
    for part in filter(None, [selector, _part(selector, "pollWrapper"), _part(selector, "eventfd")]):
        numbers = (_field(part, name) for name in ("epfd", "efd", "fd0", "fd1"))
        yield from (Descriptor(each, "selector", selector) for each in numbers if isinstance(each, int) and each >= 0)


def _watcher(_: Memory | None, service: JavaObject) -> Iterator[Descriptor]:
    poller = _part(service, "poller")
    if poller and not _is_closed(service):
        numbers = [poller.integer("ifd"), *poller.required("socketpair").elements(0, 2)]
        yield from (Descriptor(number, "watcher", service) for number in numbers if isinstance(number, int))


def _directory(memory: Memory | None, stream: JavaObject) -> Iterator[Descriptor]:
    """Yield the descriptor of the DIR, which is its first member in glibc; and a secure stream's duplicate of it."""
    plain = _part(stream, "ds") or stream
    if plain.expect("isClosed"):
        return
    path, handle = unix_path(plain.required("dir")), plain.integer("dp")
    number = memory.i32(handle) if memory and memory.readable(handle, 4) else None
    yield Descriptor(number, "directory", stream, path, handle=handle)
    if plain is not stream:
        yield Descriptor(stream.integer("dfd"), "directory", stream, path)


# By class, with its subclasses. Where objects share a descriptor, the one that the program uses comes first.
READERS: dict[str, Reader] = {
    "java.net.Socket": _socket,
    "java.net.ServerSocket": _socket,
    "java.net.SocketImpl": _socket_impl,
    "java.net.DatagramSocketImpl": _socket_impl,
    "sun.nio.ch.SocketChannelImpl": _socket_channel,
    "sun.nio.ch.ServerSocketChannelImpl": _socket_channel,
    "sun.nio.ch.DatagramChannelImpl": _socket_channel,
    "sun.nio.ch.AsynchronousSocketChannelImpl": _socket_channel,
    "sun.nio.ch.AsynchronousServerSocketChannelImpl": _socket_channel,
    "java.lang.ProcessImpl$ProcessPipeInputStream": _child_pipe,
    "java.lang.ProcessImpl$ProcessPipeOutputStream": _child_pipe,
    "java.lang.UNIXProcess$ProcessPipeInputStream": _child_pipe,
    "java.lang.UNIXProcess$ProcessPipeOutputStream": _child_pipe,
    "java.io.FileInputStream": _stream,
    "java.io.FileOutputStream": _stream,
    "java.io.RandomAccessFile": _stream,
    "sun.nio.ch.FileChannelImpl": _file_channel,
    "sun.nio.ch.AsynchronousFileChannelImpl": _file_channel,
    "sun.nio.ch.SourceChannelImpl": _pipe_channel,
    "sun.nio.ch.SinkChannelImpl": _pipe_channel,
    "sun.nio.ch.EPollSelectorImpl": _selector,
    "sun.nio.fs.LinuxWatchService": _watcher,
    "sun.nio.fs.UnixSecureDirectoryStream": _directory,
    "sun.nio.fs.UnixDirectoryStream": _directory,
}

"""What a java.lang.Thread of OpenJDK's class library says of its thread."""

from ddrshell.javalib.collections.layout import seen_as
from ddrshell.javalib.holder_fields import holder_of
from ddrshell.javalib.strings import string_text
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread, State

THREAD = "java.lang.Thread"
# Thread.threadStatus is a JVMTI thread state, so the specification fixes these values.
STATUSES: dict[int, tuple[State, str | None]] = {
    0x000: ("NEW", None),
    0x002: ("TERMINATED", None),
    0x005: ("RUNNABLE", None),
    0x0E1: ("TIMED_WAITING", "sleeping"),
    0x191: ("WAITING", "in Object.wait"),
    0x1A1: ("TIMED_WAITING", "in Object.wait"),
    0x291: ("WAITING", "parked"),
    0x2A1: ("TIMED_WAITING", "parked"),
    0x401: ("BLOCKED", "entering a monitor"),
}


def describe(thread: JavaThread, java: JavaObject) -> None:
    """Fill in a thread's id, name, state and daemon flag from its java.lang.Thread."""
    java = as_thread(java)
    thread.java_id = java.integer("tid")
    holder = holder_of(java)
    if holder is not None:  # It is null while a native thread attaches.
        thread.daemon = bool(holder.expect("daemon"))
        thread.state, activity = STATUSES.get(holder.integer("threadStatus"), ("UNKNOWN", None))
        thread.activity = activity or thread.activity
    if java.reference("name") is not None:
        thread.name = thread_name(java)


def has_ended(java: JavaObject) -> bool:
    """Return whether a platform thread has run and ended. OpenJ9's Thread has a flag, and a pointer that it clears."""
    java = as_thread(java)
    if java.has_field("started"):
        return bool(java.expect("started")) and not java.integer(
            "threadRef" if java.has_field("threadRef") else "eetop"
        )
    holder = holder_of(java)
    return holder is not None and STATUSES.get(holder.integer("threadStatus")) == ("TERMINATED", None)


def as_thread(java: JavaObject) -> JavaObject:
    """Return the object with only the fields that java.lang.Thread declares, which a subclass may hide."""
    return java if java.java_class.name == THREAD else seen_as(java, THREAD)


def thread_name(thread: JavaObject) -> str:
    if (name := thread.reference("name")) is None:
        return ""
    if name.java_class.is_array:  # Early updates of 8 keep a char[].
        return name.element_bytes().decode(name.object_model.memory.order.utf16, "surrogatepass")
    return string_text(name)

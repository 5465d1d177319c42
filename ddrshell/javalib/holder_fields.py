"""The fields that later releases moved to a holder: InetAddress's in JDK 7, and Thread's in JDK 19."""

from ddrshell.model.objects import JavaObject


def holder_of(instance: JavaObject, name: str = "holder") -> JavaObject:
    """Return the object that has them: its holder, or else itself. Raise Damaged if the holder is null."""
    return instance.required(name) if instance.has_field(name) else instance

"""The fields that later releases moved to a holder: InetAddress's in JDK 7, and Thread's in JDK 19."""

from ddrshell.model.objects import JavaObject


def holder_of(instance: JavaObject, name: str = "holder") -> JavaObject | None:
    """Return the object that has them: its holder, or else itself. It is None while the constructor runs."""
    return instance.reference(name) if instance.has_field(name) else instance

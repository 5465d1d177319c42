"""Whether the owner of a class loader is done with it."""

from ddrshell.javalib.frameworks.catalogue import recognise
from ddrshell.javalib.values import simple_value
from ddrshell.model.objects import JavaObject


def is_application_loader(loader: JavaObject) -> bool:
    """Return whether a server made this class loader for one deployed application."""
    return recognise("class_loader", loader.java_class) is not None


def is_stopped(loader: JavaObject) -> bool | None:
    """Return whether a class loader was stopped or closed, or None if it keeps no such state."""
    if known := recognise("class_loader", loader.java_class):
        return simple_value(known.value(loader, "state")) in known.table["stopped"]
    path = loader.field_of("java.net.URLClassLoader", "ucp")
    return bool(path.field("closed")) if isinstance(path, JavaObject) and path.has_field("closed") else None

"""A PHD file records no roots. All that is known of them is which classes are never unloaded."""

from collections.abc import Iterable
from functools import cache

from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject, Objects
from ddrshell.model.roots import OWN_LOADERS, RootGroup, Roots, VmReference
from ddrshell.model.threads import JavaThread


class PhdRoots(Roots):
    def __init__(self, objects: Objects) -> None:
        self._is_own_loader = cache(lambda loader: objects.class_of(loader).name.startswith(OWN_LOADERS))

    def of_thread(self, thread: JavaThread) -> Iterable[RootGroup]:
        return ()

    def of_vm(self) -> Iterable[RootGroup]:
        return ()

    def is_permanent(self, java_class: JavaClass) -> bool:
        return not java_class.loader or self._is_own_loader(java_class.loader)

    def kept_by_loader(self, java_class: JavaClass) -> bool:
        return True

    def holds_vm_references(self, java_class: JavaClass) -> bool:
        return False

    def vm_references(self, holder: JavaObject) -> Iterable[VmReference]:
        return ()

    def gaps(self) -> list[str]:
        return ["the locals of frames", "JNI references", "the VM's own tables"]

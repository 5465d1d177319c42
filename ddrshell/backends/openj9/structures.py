"""The ways from the J9JavaVM to the other structures that several services read."""

from collections.abc import Callable, Iterator
from typing import TypeAlias, TypeVar

from ddrshell.backends.openj9.pools import pool_elements
from ddrshell.layout.types import Struct, Types
from ddrshell.model.threads import JavaThread
from ddrshell.target.process import Target

Service = TypeVar("Service")
# Gives a service that is made at the first call. If damage prevents that, only the answers that call it are lost.
Lazy: TypeAlias = Callable[[], Service]


def ras_of(java_vm: Struct) -> Struct:
    return java_vm.follow("j9ras", as_type="J9RAS")


def gc_extensions(java_vm: Struct, as_type: str = "MM_GCExtensionsBase") -> Struct:
    return java_vm.follow("gcExtensions", as_type=as_type)


def trace_engine(java_vm: Struct) -> Struct:
    """Return the UtGlobalData, which is null under -Xtrace:none."""
    storage = java_vm.follow("j9rasGlobalStorage", as_type="RasGlobalStorage")
    return storage.follow("utGlobalData", as_type="UtGlobalData") if storage else storage.cast("UtGlobalData")


def is_fork(target: Target, java_vm: Struct) -> bool:
    """Return whether the VM dumped a fork of itself, whose one thread is a copy of the thread that asked."""
    return len(target.threads) == 1 and target.pid != ras_of(java_vm)["pid"]


def is_balanced(java_vm: Struct) -> bool:
    return java_vm.follow("omrVM")["gcPolicy"] == java_vm.types.constant("J9Consts", "J9_GC_POLICY_BALANCED")


def reference_size(java_vm: Struct) -> int:
    """Return the size of a reference on the heap, which is also that of an object's header and of its lock word."""
    omr_vm = java_vm.follow("omrVM")
    if omr_vm.has("_compressObjectReferences"):  # One build serves both sizes.
        return 4 if omr_vm["_compressObjectReferences"] else 8
    return java_vm.types.size("J9Object")


def class_loaders(java_vm: Struct) -> Iterator[Struct]:
    return pool_elements(java_vm.follow("classLoaderBlocks"), "J9ClassLoader")


def thread_library(java_vm: Struct) -> Struct:
    return java_vm.follow("mainThread").follow("osThread", as_type="J9Thread").follow("library")


def os_threads(java_vm: Struct) -> Iterator[Struct]:
    """Yield each J9Thread. Some, such as the one that reports signals, have no J9VMThread."""
    if java_vm["mainThread"]:
        yield from pool_elements(thread_library(java_vm).follow("thread_pool"), "J9Thread")


def vm_thread_of(types: Types, thread: JavaThread) -> Struct:
    return types.view("J9VMThread", thread.address)


def java_stack_of(owner: Struct) -> range:
    """Return the Java stack of a J9VMThread or a J9VMContinuation."""
    stack = owner.follow("stackObject")
    return range(stack["end"] - stack["size"], stack["end"])

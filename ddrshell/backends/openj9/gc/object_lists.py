"""The lists in which the collector tracks continuations, and objects with finalizers."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal

from ddrshell.layout.types import Struct
from ddrshell.plumbing.problems import chain

if TYPE_CHECKING:
    from ddrshell.backends.openj9.vm import OpenJ9


def list_holders(
    vm: "OpenJ9", kind: Literal["continuation", "unfinalized"], vm_threads: Sequence[Struct]
) -> Iterator[Struct]:
    """An object stays in a buffer of the thread that made it until the buffer fills or a collection starts."""
    for vm_thread in vm_threads:
        with vm.problems.guard(f"the new {kind} objects of the J9VMThread at {vm_thread.address:#x}"):
            environment = vm_thread.follow("gcExtensions", as_type="MM_EnvironmentBase")
            if environment and (
                buffer := environment.follow("_delegate").follow("_gcEnv").follow(f"_{kind}ObjectBuffer")
            ):
                yield buffer
    first = vm.gc_extensions.cast("MM_GCExtensions").follow(f"{kind}ObjectLists")
    for address in chain(first.address, lambda node: vm.types.view(first.type, node)["_nextList"]):
        yield vm.types.view(first.type, address)

"""The lists in which the collector tracks continuations, and objects with finalizers."""

from collections.abc import Iterator
from typing import Literal

from ddrshell.backends.openj9.structures import gc_extensions, vm_thread_of
from ddrshell.layout.types import Struct
from ddrshell.model.threads import Threads
from ddrshell.plumbing.problems import Problems


def list_holders(
    java_vm: Struct, kind: Literal["continuation", "unfinalized"], threads: Threads, problems: Problems
) -> Iterator[Struct]:
    """Yield each structure with the `_head` of such a list: the threads' buffers, and then the collector's lists."""
    # An object stays in a buffer of the thread that made it until the buffer fills or a collection starts.
    for thread in threads.platform():
        with problems.guard(f"the new {kind} objects of the J9VMThread at {thread.address:#x}"):
            own = vm_thread_of(java_vm.types, thread).follow("gcExtensions", as_type="MM_EnvironmentBase")
            if own and (buffer := own.follow("_delegate").follow("_gcEnv").follow(f"_{kind}ObjectBuffer")):
                yield buffer
    yield from gc_extensions(java_vm, "MM_GCExtensions").follow(f"{kind}ObjectLists").linked("_nextList")

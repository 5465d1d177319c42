"""Finds the Continuation objects behind virtual threads, in the collector's lists."""

from ddrshell.backends.openj9.gc.object_lists import list_holders
from ddrshell.backends.openj9.locks.exclusive_access import collector_stops_world
from ddrshell.backends.openj9.structures import Lazy, gc_extensions
from ddrshell.javalib.thread_containers import VIRTUAL_THREAD
from ddrshell.layout.types import Struct
from ddrshell.model.objects import Objects, Slot
from ddrshell.model.threads import Threads
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, chain

MAX_CONTINUATIONS = 50_000_000


def listed_continuations(java_vm: Struct, objects: Lazy[Objects], threads: Threads, problems: Problems) -> list[int]:
    """Return the addresses of all continuations. Those that have ended stay until a collection finds them dead."""
    listed: dict[int, None] = {}
    with problems.guard("the lists of virtual threads"):
        extensions = gc_extensions(java_vm, "MM_GCExtensions")
        disabled = java_vm.types.constants("MM_GCExtensions__ContinuationListOption").get("disable_continuation_list")
        collecting = collector_stops_world(java_vm, threads, problems)
        if extensions.has("continuationListOption") and extensions["continuationListOption"] == disabled:
            message = "this VM was told to keep no list of continuations, so unmounted virtual threads may be missing"
            problems.report(message, extensions.address_of("continuationListOption"))
        elif collecting and objects().classes.named(VIRTUAL_THREAD):
            message = "a collection was rebuilding the lists of virtual threads, so unmounted ones may be missing"
            problems.report(message, extensions.address_of("continuationObjectLists"))
        link = extensions.follow("accessBarrier")["_continuationLinkOffset"]

        def following(address: int) -> int:
            successor = objects().reference_at(Slot(address + link, "Ljava/lang/Object;"))
            return 0 if successor == address else successor

        for holder in list_holders(java_vm, "continuation", threads, problems):
            with problems.guard(f"the list of virtual threads at {holder.address:#x}"):
                count = 0
                for address in chain(holder["_head"], following, limit=MAX_CONTINUATIONS):
                    listed[address] = None
                    count += 1
                # Only threads' buffers and balanced's lists keep a count.
                if count and holder.has("_objectCount") and count < holder["_objectCount"] and not collecting:
                    raise Damaged(f"it ends after {count:,} of its {holder['_objectCount']:,} members", holder.address)
    return list(listed)
